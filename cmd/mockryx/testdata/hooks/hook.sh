refuse() { echo "$1" >&2; exit 2; }

call=$(cat)
[[ $call == '{'*'}' ]] || refuse "cannot read the call"
field='"tool_input":\{"command":"([^"\]*)"\}'
[[ $call =~ $field ]] || refuse "no plain command"
command=${BASH_REMATCH[1]}

words=$(cat denied.txt)
[[ $words == *[![:space:]]* ]] || refuse "no list of denied words"
for word in $words; do
  [[ $command != *"$word"* ]] || refuse "denied word"
done
