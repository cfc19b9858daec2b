# Runs in a sandbox that sees the workspace read-only. Its arguments are `files` or `commits`, and then
# the commits that the host has.
#
# Prints a commit's id on one line, then a pack of all that the host lacks. That commit's first parent is
# a snapshot of the files as they stand, on top of HEAD. Its other parents are the branches and the stash.
set -eu
wanted=$1
shift

theirs() { git --git-dir="$PWD/.git" --no-replace-objects "$@"; }

# Our own repository over their objects: none of their hooks, filters or replacements applies.
export GIT_DIR=/tmp/export.git
git init --quiet --bare --template= --object-format="$(theirs rev-parse --show-object-format)"
git config core.bare false
mkdir "$GIT_DIR/info"
echo "$PWD/.git/objects" >"$GIT_DIR/objects/info/alternates"
for file in shallow info/exclude; do
    [ ! -f ".git/$file" ] || cp ".git/$file" "$GIT_DIR/$file"
done

head=$(theirs rev-parse --quiet --verify HEAD || true)
others=$(theirs for-each-ref --format='-p %(objectname)' refs/heads refs/stash | sort -u)

# Fixed dates, so that an unchanged workspace gives the same commits again.
export GIT_AUTHOR_NAME=Mosaic GIT_AUTHOR_EMAIL=mosaic@mosaic.invalid GIT_AUTHOR_DATE='@1 +0000'
export GIT_COMMITTER_NAME=Mosaic GIT_COMMITTER_EMAIL=mosaic@mosaic.invalid GIT_COMMITTER_DATE='@1 +0000'

[ -z "$head" ] || git read-tree "$head"
[ "$wanted" = commits ] || git --work-tree="$PWD" -c advice.addEmbeddedRepo=false add --all
tree=$(git write-tree)
snapshot=$(git commit-tree -m 'Uncommitted work' ${head:+-p "$head"} "$tree")
everything=$(git commit-tree -m 'All work' -p "$snapshot" $others "$tree")

echo "$everything"
{
    echo "$everything"
    printf '%s\n' "$@" | git cat-file --batch-check | sed -n 's/^\([0-9a-f]*\) commit .*/^\1/p'
} | git pack-objects --quiet --revs --delta-base-offset --stdout
