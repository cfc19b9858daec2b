# Runs in the thread's own sandbox. Stdin is a pack. Each argument is an order for `git update-ref --stdin`.
#
# None of the agent's hooks can keep the refs locked.
set -eu
update() { git -c core.hooksPath=/dev/null update-ref --stdin; }
git unpack-objects -q
# Deletions go first and apart, because the branch `a` cannot become `a/b` in one step.
printf '%s\n' "$@" | sed -n '/^delete /p' | update
printf '%s\n' "$@" | sed -n '/^update /p' | update
