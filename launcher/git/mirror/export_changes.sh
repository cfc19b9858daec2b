# Functions of export.sh. They find the changed files without reading the others.
#
# Stdin is an index that an earlier export left, or empty. It tells how each file looked when it was last found to be
# as in HEAD. The agent's own index is never asked for that, because it can be made to say anything.

# Lists in /tmp/changed what differs from HEAD. Our index gets HEAD's entries, with the times and the size of each file
# that matches. If that taught it anything, /tmp/next-index gets a copy.
find_changes() {
    settled=$(($(date +%s) - 1))
    learns=1
    cat >"$GIT_DIR/index"
    ln "$GIT_DIR/index" /tmp/last-index
    take_in_new_commits 2>/dev/null || { rm "$GIT_DIR/index" && git read-tree "$base"; }
    GIT_OPTIONAL_LOCKS=$learns git status --porcelain -z --no-renames --ignore-submodules=dirty \
        >/tmp/changed 2>/dev/null || touch /tmp/unlisted
    if [ "$learns" = 1 ] && [ ! "$GIT_DIR/index" -ef /tmp/last-index ]; then
        cp "$GIT_DIR/index" /tmp/next-index
        (forget_recent_times || : >/tmp/next-index) &
    fi
}

take_in_new_commits() {
    git diff-index --cached -R --ignore-submodules=none "$base" >/tmp/committed || return
    [ -s /tmp/committed ] || return 0
    sed -E 's/^:\S+ (\S+) \S+ (\S+) \S+/\1 \2/' /tmp/committed | git update-index --index-info || return
    # The checkpoint after their turn learns these files, so nobody else need wait for that.
    [ "$wanted" = whole ] || learns=0
}

# No agent can set a ctime, but git may compare only its seconds. So a file that changed just now could change again
# unnoticed, and is entered anew, without its times. That drops the ids of its folders, which write-tree puts back.
forget_recent_times() {
    export GIT_INDEX_FILE=/tmp/next-index
    git ls-files --stage --debug >/tmp/entries &&
        awk -v settled="$settled" '/^[0-7]/ { entry = $0 } /^  ctime:/ && $2 + 0 >= settled { print entry }' \
            /tmp/entries >/tmp/recent &&
        git update-index --index-info </tmp/recent && git write-tree --missing-ok >/dev/null
}

# Naming the files saves a second look at all the others, as long as they are few.
add_changes() {
    if [ ! -e /tmp/unlisted ] && [ "$(wc -c </tmp/changed)" -lt 4000 ]; then
        [ -s /tmp/changed ] || return 0
        cut -z -c 4- /tmp/changed | git --literal-pathspecs add --all --pathspec-from-file=- --pathspec-file-nul && return
    fi
    git add --all --ignore-errors
}

forget_changes() {
    rm -rf "$GIT_DIR"/objects/?? "$GIT_DIR"/index* && git read-tree "$base"
}

# git gives up at one file that is not in the encoding that its attributes name. $1 is the status of that try.
add_unconverted() {
    [ "$1" != 1 ] && [ "$wanted" != whole ] || return "$1"
    forget_changes
    convert_no_file "$GIT_DIR"
    git add --all --ignore-errors
}
