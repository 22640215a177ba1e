package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	mostIncludes    = 100
	fromEnvironment = "os.environ/"
)

// include merges the files that a config includes, as LiteLLM does: lists grow, and all else is replaced.
func include(root string, config tree) error {
	type pending struct{ name, from string }
	var queue []pending
	note := func(file tree, path string) {
		for _, name := range texts(file["include"]) {
			queue = append(queue, pending{name, path})
		}
		delete(file, "include")
	}
	note(config, root)
	for read := []string{filepath.Clean(root)}; len(queue) > 0; queue = queue[1:] {
		path := beside(queue[0].from, queue[0].name)
		if _, err := os.Stat(path); err != nil {
			path = beside(root, queue[0].name)
		}
		if slices.Contains(read, path) {
			continue
		}
		read = append(read, path)
		if len(read) > mostIncludes+1 {
			return fmt.Errorf("the policy %s includes more than the limit of %d files", root, mostIncludes)
		}
		file, err := readDocument(path)
		if err != nil {
			return err
		}
		note(file, path)
		for key, value := range file {
			own, grows := config[key].([]any)
			if more, isList := value.([]any); grows && isList {
				value = slices.Concat(own, more)
			}
			config[key] = value
		}
	}
	return nil
}

func beside(file, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(file), name)
}

// namedByVariable are the keys whose text we need. No secret is among them.
var namedByVariable = []string{"model", "model_name", "mode", "blocked_words_file", "presidio_language"}

// resolve replaces os.environ/NAME where it stands for a switch, a number or a name. Elsewhere it may be a secret, and is not read.
// own is the config's environment_variables, which LiteLLM applies too late: what only they set is null.
func resolve(node any, key string, own tree) any {
	switch node := node.(type) {
	case tree:
		for key, value := range node {
			node[key] = resolve(value, key, own)
		}
	case []any:
		for i, item := range node {
			node[i] = resolve(item, key, own)
		}
	case string:
		name, isVariable := strings.CutPrefix(node, fromEnvironment)
		if !isVariable {
			break
		}
		value, isSet := os.LookupEnv(name)
		if !isSet && own[name] != nil && own[name] != node {
			return nil
		}
		if key == "keyword" || key == "pattern" {
			break
		}
		if number, err := strconv.Atoi(value); err == nil {
			return number
		}
		if isTrue(value) || strings.EqualFold(value, "false") {
			return isTrue(value)
		}
		if value != "" && (slices.Contains(namedByVariable, key) || addressKey.MatchString(key)) {
			return value
		}
	}
	return node
}

func isVariable(v any) bool { return strings.HasPrefix(text(v), fromEnvironment) }

// inlineWords moves a filter's file of words into its list.
func inlineWords(params tree) error {
	path := text(params["blocked_words_file"])
	if path == "" {
		return nil
	}
	file, err := readDocument(path) // LiteLLM too reads it from the folder that it runs in
	if err != nil {
		return fmt.Errorf("blocked_words_file: %w", err)
	}
	params["blocked_words"] = slices.Concat(items(params["blocked_words"]), items(file["blocked_words"]))
	delete(params, "blocked_words_file")
	return nil
}
