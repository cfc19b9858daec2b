# Runs in a sandbox that can write the workspace, while no run is up. Stdin is a pack. The arguments are the snapshot
# of the files as they stand (empty if there are none), the snapshot to go to, and a branch, if not the snapshot's own.
#
# Only the files that differ between the two are touched. If it is killed, running it again finishes the work.
#
# The functions of files.sh are put in front of this file.
set -eu
export LC_ALL=C
theirs() {
    git --git-dir="$PWD/.git" --work-tree="$PWD" --no-replace-objects -c core.fsmonitor= -c core.hooksPath=/dev/null "$@"
}
ours() { git --git-dir=/tmp/restore.git --work-tree="$PWD" "$@"; }

rm -f .git/index.lock .git/HEAD.lock .git/packed-refs.lock
find .git/refs -name '*.lock' -delete
theirs unpack-objects -q

# Our own repository over their objects: none of their hooks or filters applies.
git init --quiet --bare --template= --object-format="$(theirs rev-parse --show-object-format)" /tmp/restore.git
mkdir /tmp/restore.git/info
echo "$PWD/.git/objects" >/tmp/restore.git/objects/info/alternates
for file in shallow info/exclude info/attributes; do
    [ ! -f ".git/$file" ] || cp ".git/$file" "/tmp/restore.git/$file"
done

# Stands in for git-lfs, which this sandbox may lack. A pointer becomes its object, and all else stays as it is.
cat >/tmp/lfs-smudge <<'END'
set -e
cat >/tmp/smudged
object=$(head -c 1024 /tmp/smudged | sed -n '1{/^version https:..git-lfs/!q}; s|^oid sha256:\(\(\w\w\)\(\w\w\)\w*\)$|\2/\3/\1|p')
if [ -f ".git/lfs/objects/$object" ]; then cat ".git/lfs/objects/$object"; else cat /tmp/smudged; fi
END
! theirs config filter.lfs.clean >/dev/null || ours config filter.lfs.smudge 'sh /tmp/lfs-smudge'

present=${1:-$(ours hash-object -t tree /dev/null)} target=$2
[ "$(ours show --no-patch --format=%s "$target")" != "$BYTE_FOR_BYTE" ] || convert_no_file /tmp/restore.git
ours read-tree "$target"
ours diff-tree -r -z --name-only --no-renames --diff-filter=d "$present" "$target" >/tmp/changed
ours checkout-index --force -z --stdin </tmp/changed

# The ignore rules are now the target's. A file that they cover may be older than the target, so it stays.
ours diff-tree -r -z --name-only --no-renames --diff-filter=D "$present" "$target" >/tmp/new
open_empty_repositories ours
ours ls-files -z --others --exclude-standard >/tmp/untracked
sort -z -o /tmp/new /tmp/new
sort -z /tmp/untracked | comm -z -12 - /tmp/new >/tmp/unwanted
xargs -0r rm -f -- </tmp/unwanted
xargs -0r dirname -z -- </tmp/unwanted | sort -zru | xargs -0r rmdir -p -- 2>/dev/null || true
# A repository with no commit goes with the last of its files, or it would make each `git add --all` fail.
sort -zr /tmp/opened | xargs -0r sh -c 'for folder; do
    [ "$(ls -A "./$folder")" = .git ] || continue
    rm -rf "./$folder.git"
    rmdir -p -- "$folder" 2>/dev/null || true
done' sh

branch=${3:-$(ours show --no-patch --format=%b "$target")}
tip=$(ours rev-parse --quiet --verify "$target^") || true
if [ -z "$branch" ]; then
    theirs update-ref -m 'mosaic undo' --no-deref HEAD "$tip"
else
    theirs symbolic-ref HEAD "$branch"
    if [ -n "$tip" ]; then theirs update-ref -m 'mosaic undo' HEAD "$tip"; else theirs update-ref -d "$branch"; fi
fi
if [ -n "$tip" ]; then theirs read-tree --reset "$tip"; else theirs read-tree --empty; fi
cd .git
rm -rf MERGE_HEAD MERGE_MSG MERGE_MODE CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD rebase-merge rebase-apply sequencer

# What the snapshots brought along would stay in the clone, and count against its disk limit. Pruning reads all history.
cd ..
[ "$(theirs count-objects -v | sed -n 's/^size: //p')" -lt 1024 ] || theirs prune --expire=now || true
