# Runs in the thread's own sandbox. Stdin is a pack. Each argument is a line for `git update-ref --stdin`.
#
# Replaces origin/* and threads/*, and leaves the agent's branches and files alone.
set -eu
git unpack-objects -q
git for-each-ref --format='%(if)%(symref)%(then)%(else)delete %(refname)%(end)' refs/remotes/origin refs/remotes/threads |
    sed '/^$/d' | git update-ref --stdin
[ $# = 0 ] || printf '%s\n' "$@" | git update-ref --stdin
