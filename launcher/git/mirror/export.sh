# Runs in a sandbox that sees the workspace read-only. Its arguments are `files`, `commits` or `whole`, and then
# the commits that the host has. `whole` is `files` for a checkpoint: the snapshot has each file's bytes, whatever
# git's attributes would make of them, and the content of Git LFS files that are not committed. Its message names HEAD's branch.
#
# Prints a commit's id and a size on one line, then an index of that size for the next export, then a pack of all that
# the host lacks. That commit's first parent is a snapshot of the files as they stand, on top of HEAD. Its other parents
# are the branches, the tags and the stash. Its subject names an operation that is under way, such as a rebase, and its
# body the work that it could not take along, one place to a line.
# If the repository is gone, it prints only `no repository`.
#
# The functions of export_changes.sh, export_submodules.sh and files.sh are put in front of this file.
set -eu
wanted=$1
shift

[ -e .git/HEAD ] || { echo 'no repository'; exit; }

theirs() { git --git-dir="$PWD/.git" --work-tree="$PWD" --no-replace-objects -c core.fsmonitor= "$@"; }

state_of_the_work() {
    for sign in 'rebase-apply/applying=git am' rebase-merge=rebase rebase-apply=rebase MERGE_HEAD=merge CHERRY_PICK_HEAD=cherry-pick \
        REVERT_HEAD=revert sequencer=cherry-pick BISECT_START=bisect; do
        [ ! -e ".git/${sign%=*}" ] || { echo "Unfinished ${sign#*=}"; return; }
    done
    echo 'All work'
}

# Stands in for git-lfs, which would write to the clone. It prints a file's pointer and stores nothing.
cat >/tmp/lfs-clean <<'END'
size=$(wc -c <"$1")
if [ "$size" = 0 ] || { [ "$size" -lt 1024 ] && grep -q '^version https://git-lfs' <"$1"; }; then exec cat; fi
[ "$size" != "$(git cat-file -s ":0:$1" 2>/dev/null)" ] || exec cat # It was committed whole.
oid=$(sha256sum | cut -c-64)
if [ -e /tmp/whole ] && ! git cat-file blob ":0:$1" 2>/dev/null | grep -qx "oid sha256:$oid"; then exec cat <"$1"; fi
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$oid" "$size"
END
if [ "$wanted" = whole ]; then
    touch /tmp/whole
    branch=$(theirs symbolic-ref --quiet HEAD) || true
fi
lfs_clean='sh /tmp/lfs-clean %f'

# Our own repository over their objects: none of their hooks, filters or replacements applies.
export GIT_DIR=/tmp/export.git
git --work-tree="$PWD" init --quiet --template= --object-format="$(theirs rev-parse --show-object-format)"
mkdir "$GIT_DIR/info"
echo "$PWD/.git/objects" >"$GIT_DIR/objects/info/alternates"
for file in shallow info/exclude info/attributes; do
    [ ! -f ".git/$file" ] || cp ".git/$file" "$GIT_DIR/$file"
done
[ "$wanted" != whole ] || convert_no_file "$GIT_DIR"

! theirs config filter.lfs.clean >/dev/null || git config filter.lfs.clean "$lfs_clean"

head=$(theirs rev-parse --quiet --verify HEAD) || [ $? = 1 ]
[ -z "$head" ] || echo "$head" >"$GIT_DIR/HEAD"
base=${head:-$(git hash-object -t tree /dev/null)}
others=$(theirs rev-list --no-walk --branches --tags --glob='refs/stas[h]')

# Fixed dates, so that an unchanged workspace gives the same commits again.
export GIT_AUTHOR_NAME=Mosaic GIT_AUTHOR_EMAIL=mosaic@mosaic.invalid GIT_AUTHOR_DATE='@1 +0000'
export GIT_COMMITTER_NAME=Mosaic GIT_COMMITTER_EMAIL=mosaic@mosaic.invalid GIT_COMMITTER_DATE='@1 +0000'

: >/tmp/next-index
if [ "$wanted" = commits ]; then
    tree=$(git rev-parse "$base^{tree}")
else
    # A file that was staged with `git add --force` is work, although it is ignored.
    theirs diff-index --cached -z --name-only --diff-filter=A "$base" -- >/tmp/staged 2>/dev/null &
    listing_staged=$!
    find_changes
    wait "$listing_staged" || true
    if [ -f .git/info/sparse-checkout ]; then # A file that a sparse checkout leaves out was not deleted.
        theirs ls-files -z -t | sed -zn 's/^S //p' | LC_ALL=C sort -z >/tmp/left-out
        git ls-files -z --deleted | LC_ALL=C sort -z | LC_ALL=C comm -z -12 - /tmp/left-out |
            git update-index -z --skip-worktree --stdin
    fi
    [ ! -s /tmp/staged ] || git update-index -z --add --remove --stdin </tmp/staged 2>/dev/null || true
    if [ -e /tmp/unlisted ] || grep -qz '/$' /tmp/changed; then
        open_empty_repositories git 2>/dev/null || true
        [ ! -s /tmp/opened ] || touch /tmp/unlisted
    fi
    # Status 1: it went on past some files. Whatever goes wrong, the commits must still get out.
    add_changes 2>/dev/null || add_unconverted $? 2>/dev/null || {
        [ $? = 1 ] || forget_changes
        elsewhere='uncommitted files that could not be read, or that do not fit into /tmp'
    }
    git write-tree --missing-ok >/tmp/tree &
    elsewhere=$(
        echo "${elsewhere:-}"
        git -c core.quotePath=false ls-files --stage | work_inside ''
        [ -z "$(ls -A .git/worktrees 2>/dev/null)" ] || echo 'another worktree'
    )
    wait $!
    read -r tree </tmp/tree
fi
subject='Uncommitted work'
[ "$wanted" != whole ] || subject=$BYTE_FOR_BYTE
snapshot=$(git commit-tree -m "$subject" ${branch:+-m "$branch"} ${head:+-p "$head"} "$tree")
everything=$(git commit-tree -m "$(state_of_the_work)" -m "${elsewhere:-}" $(printf -- '-p %s ' "$snapshot" $others) "$tree")

wait
echo "$everything" "$(wc -c </tmp/next-index)"
cat /tmp/next-index
{
    echo "$everything"
    printf '%s\n' "$@" | git cat-file --batch-check | sed -n 's/^\([0-9a-f]*\) commit .*/^\1/p'
} | git pack-objects --quiet --revs --delta-base-offset --stdout
