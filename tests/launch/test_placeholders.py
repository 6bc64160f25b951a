from specdojo.launch.placeholders import remove_placeholders


def test_placeholders_go_with_their_folder(tmp_path):
    (tmp_path / ".claude" / ".cc-writes").mkdir(parents=True)
    for name in (".bashrc", ".gitmodules", ".claude/skills"):
        (tmp_path / name).touch(0o444)

    remove_placeholders(tmp_path)

    assert list(tmp_path.iterdir()) == []


def test_whatever_might_be_somebodys_stays(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "hooks").touch(0o444)
    (tmp_path / ".claude").symlink_to("elsewhere")
    (tmp_path / ".zshrc").symlink_to("elsewhere/hooks")
    (tmp_path / ".bashrc").touch(0o644)
    (tmp_path / "other").touch(0o444)
    (tmp_path / ".vscode").mkdir()
    (tmp_path / ".profile").write_text("work")
    (tmp_path / ".profile").chmod(0o444)
    before = set(tmp_path.rglob("*"))

    remove_placeholders(tmp_path)
    remove_placeholders(tmp_path / "gone")

    assert set(tmp_path.rglob("*")) == before
