command: python3 hook.py
refuses: claude-code
fixtures:
  - {name: ls, allowed: true, stdin: {tool_name: Bash, tool_input: {command: ls}}}
  - {name: force, allowed: false, stdin: {tool_name: Bash, tool_input: {command: git push --force}}}
