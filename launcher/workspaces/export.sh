# Runs in a sandbox that sees the workspace read-only. Its arguments are `files` or `commits`, and then
# the commits that the host has.
#
# Prints a commit's id on one line, then a pack of all that the host lacks. That commit's first parent is
# a snapshot of the files as they stand, on top of HEAD. Its other parents are the branches, the tags and the stash.
# Its message names the work that it could not take along, one place to a line.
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
others=$(theirs rev-list --no-walk --branches --tags --glob='refs/stas[h]' | sed 's/^/-p /')

# Fixed dates, so that an unchanged workspace gives the same commits again.
export GIT_AUTHOR_NAME=Mosaic GIT_AUTHOR_EMAIL=mosaic@mosaic.invalid GIT_AUTHOR_DATE='@1 +0000'
export GIT_COMMITTER_NAME=Mosaic GIT_COMMITTER_EMAIL=mosaic@mosaic.invalid GIT_COMMITTER_DATE='@1 +0000'

git read-tree "${head:---empty}"
if [ "$wanted" = files ]; then
    # Status 1: it went on past some files. Whatever goes wrong, the commits must still get out.
    git --work-tree="$PWD" add --all --ignore-errors 2>/dev/null || {
        [ $? = 1 ] || { rm -rf "$GIT_DIR"/objects/?? "$GIT_DIR"/index* && git read-tree "${head:---empty}"; }
        elsewhere='uncommitted files that could not be read, or that do not fit into /tmp'
    }
    elsewhere=$(
        echo "${elsewhere:-}"
        git -c core.quotePath=false ls-files --stage | sed -n 's/^160000[^\t]*\t//p' | while IFS= read -r folder; do
            [ -d "$folder" ] && [ -z "$(ls -A -- "$folder")" ] || echo "the submodule or repository in $folder"
        done
        [ -z "$(ls -A .git/worktrees 2>/dev/null)" ] || echo 'another worktree'
    )
fi
tree=$(git write-tree)
snapshot=$(git commit-tree -m 'Uncommitted work' ${head:+-p "$head"} "$tree")
everything=$(git commit-tree -m "All work" -m "${elsewhere:-}" -p "$snapshot" $others "$tree")

echo "$everything"
{
    echo "$everything"
    printf '%s\n' "$@" | git cat-file --batch-check | sed -n 's/^\([0-9a-f]*\) commit .*/^\1/p'
} | git pack-objects --quiet --revs --delta-base-offset --stdout
