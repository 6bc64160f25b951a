# The project's `verify`. For each pass it notes the tree of the files that it saw, and how long the log was.
#
# Usage: verify.sh TOP
set -e
export GIT_INDEX_FILE=.git/evidence
git add --all --force
tree=$(git write-tree)
touch verify.cache
sleep 0.02
if grep -h broken ./*.broken 2>/dev/null; then exit 1; fi
events=$(wc -l <"$1/repo/.git/specdojo/events.jsonl")
echo "$tree $events" >>"$1/passed"
