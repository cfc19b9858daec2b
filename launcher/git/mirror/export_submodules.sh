# Functions of export.sh. They name the work inside submodules, which an export cannot take along.

# The status of the repository in the current folder, asked of a copy that has none of its settings.
changes_here() {
    copy=$(mktemp -d)
    git --git-dir="$copy" init --quiet --template= --object-format="$(theirs rev-parse --show-object-format)"
    original=$(theirs rev-parse --absolute-git-dir)
    mkdir "$copy/info"
    echo "$original/objects" >"$copy/objects/info/alternates"
    for file in index info/exclude info/attributes; do
        [ ! -f "$original/$file" ] || cp -p "$original/$file" "$copy/$file"
    done
    theirs rev-parse HEAD >"$copy/HEAD"
    git --git-dir="$copy" --work-tree="$PWD" -c filter.lfs.clean="$lfs_clean" status --porcelain --no-renames \
        --ignore-submodules=dirty
}

# Names the commits in submodules whose files are gone: `git rm` and `git submodule deinit` leave their history.
work_put_away() {
    store=$(theirs rev-parse --absolute-git-dir)/modules
    [ -d "$store" ] || return 0
    find "$store" -type d -name objects -prune -printf '%h\n' | while IFS= read -r kept; do
        [ -f "$kept/HEAD" ] || continue
        files=$(git config --file "$kept/config" core.worktree) && [ -e "$kept/$files/.git" ] && continue
        commits=$(git --git-dir="$kept" --work-tree=/tmp --no-replace-objects rev-list --count HEAD --branches --tags \
            --glob='refs/stas[h]' --not --glob=refs/mosaic --remotes 2>/dev/null) || commits=some
        [ "$commits" = 0 ] || echo "$commits commit(s) in the removed submodule $1${kept#"$store"/}"
    done
}

# Names the work in each submodule of the index listing on stdin, and in those within it. $1 goes before the names.
work_inside() {
    work_put_away "$1" </dev/null
    sed -n 's/^160000[^\t]*\t//p' | while IFS= read -r folder; do
        [ -d "$folder" ] && [ -z "$(ls -A -- "$folder")" ] && continue
        [ -e "$folder" ] || [ "${folder#\"}" != "$folder" ] || continue # git quotes an odd name.
        (
            cd "./$folder" && theirs rev-parse --quiet --verify refs/mosaic/given >/dev/null &&
                commits=$(theirs rev-list --count HEAD --branches --tags --glob='refs/stas[h]' --not --glob=refs/mosaic) &&
                changes=$(changes_here) || exit
            [ "$commits" = 0 ] || echo "$commits commit(s) in the submodule $1$folder"
            [ -z "$changes" ] || echo "uncommitted changes in the submodule $1$folder"
            theirs -c core.quotePath=false ls-files --stage | work_inside "$1$folder/"
        ) 2>/dev/null || echo "the submodule or repository in $1$folder"
    done
}
