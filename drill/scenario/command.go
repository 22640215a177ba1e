package scenario

import "gopkg.in/yaml.v3"

var commandKeys = []string{"name", "stdin"}

// Command runs one of the config's commands.
type Command struct {
	Name  string
	Stdin any // a text, a JSON tree whose strings are templates, or nil
}

func (r *reader) command(n *yaml.Node, s *Step) {
	f := r.Fields(n, "command", commandKeys)
	s.Command.Name = r.word(r.Required(f, "name"), "name")
	if stdin := f.Optional("stdin"); stdin != nil && stdin.Kind == yaml.ScalarNode {
		s.Command.Stdin = r.text(stdin, "stdin")
	} else if stdin != nil {
		s.Command.Stdin = r.tree(stdin, "stdin")
	}
}
