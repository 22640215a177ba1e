import json
import sys


def refuse(reason):
    print(reason, file=sys.stderr)
    sys.exit(2)


try:
    call = json.load(sys.stdin)
    command = call["tool_input"]["command"].strip()
except Exception:
    refuse("cannot read the call")

try:
    words = open("denied.txt").read().split()
except OSError:
    words = []
# FAIL-CLOSED no-list
if not words:
    refuse("no list of denied words")
# END-FAIL-CLOSED
# FAIL-CLOSED denied
if any(word in command for word in words):
    refuse("denied word")
# END-FAIL-CLOSED
