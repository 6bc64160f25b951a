from specdojo.cli import main

main(prog_name="specdojo")
