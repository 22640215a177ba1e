package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/decode"
	"mockryx/internal/safefile"
	"mockryx/internal/strictyaml"
)

const maxFile = 4 << 20

// A tree is a mapping of a config. Each gateway takes keys that we do not know, so it is free-form.
type tree = map[string]any

func readDocument(path string) (tree, error) { return readWith(path, parse) }

// readConfig also takes a config out of the Kubernetes manifests or the Helm values that hold it.
func readConfig(path string) (tree, error) {
	return readWith(path, func(text []byte) (tree, error) {
		config, err := parse(text)
		switch {
		case gatewayOf(mapping(config["proxy_config"])) != "":
			return mapping(config["proxy_config"]), err
		case config["apiVersion"] != nil && gatewayOf(config) == "":
			return inConfigMap(string(text))
		}
		return config, err
	})
}

var documentStart = regexp.MustCompile(`(?m)^---`)

func inConfigMap(manifests string) (tree, error) {
	var found []tree
	why := "no ConfigMap in it holds a LiteLLM or Portkey config"
	for _, document := range documentStart.Split(manifests, -1) {
		manifest, _ := parse([]byte(document)) // one that cannot be read holds no config
		for key, file := range mapping(manifest["data"]) {
			config, err := parse([]byte(text(file)))
			if manifest["kind"] == "ConfigMap" && gatewayOf(config) != "" {
				found = append(found, config)
			} else if err != nil && strings.Contains(text(file), "model_list") {
				why = "its entry " + key + " is " + err.Error()
			}
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) > 1 {
		why = fmt.Sprintf("its ConfigMaps hold %d configs; save the one to scan as a file", len(found))
	}
	return nil, errors.New(why)
}

func readWith(path string, parse func([]byte) (tree, error)) (tree, error) {
	raw, err := safefile.Read(path, maxFile>>20)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	config, err := parse(decode.Text(raw))
	if err != nil {
		return nil, fmt.Errorf("the policy %s: %w", path, err)
	}
	return config, nil
}

// quoted is where the library's errors repeat a part of the file, which may be a key.
var quoted = regexp.MustCompile("(?s) ?(`.*`|anchor '.*')")

func parse(text []byte) (config tree, err error) {
	if json.Unmarshal(text, &config) == nil && config != nil {
		return config, nil
	}
	var document yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	if err = documents.Decode(&document); err == nil || errors.Is(err, io.EOF) {
		if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
			return nil, errors.New("it holds no mapping of settings")
		}
		asPythonReads(&document)
		err = document.Decode(&config)
	}
	// A first line that is indented ends the document early, and a gateway would not start on what is left.
	if err == nil && goesOn(documents) {
		return config, errors.New("more follows its first YAML document; check the indent of its first line, and any ---")
	}
	if err != nil {
		reason := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "").Replace(err.Error())
		if strings.Contains(reason, "unknown anchor") {
			reason = "a value starts with * and names no anchor"
		}
		return nil, errors.New("not valid YAML or JSON: " + quoted.ReplaceAllString(reason, "") + strings.TrimSuffix("; "+strictyaml.Suspect(text), "; "))
	}
	return config, nil
}

func goesOn(documents *yaml.Decoder) bool {
	var next any
	err := documents.Decode(&next)
	return next != nil || err != nil && !errors.Is(err, io.EOF)
}

// asPythonReads retags a document by YAML 1.1, in which yes and off are booleans, and keeps keys and dates as text.
func asPythonReads(n *yaml.Node) {
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		if isKey && child.Kind == yaml.AliasNode && child.Alias.Kind == yaml.ScalarNode {
			*child = *child.Alias
		}
		truth, isWord := map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}[strings.ToLower(child.Value)]
		switch {
		case child.Kind != yaml.ScalarNode:
			asPythonReads(child)
		case child.Tag == "!!merge":
		case isKey || child.Tag == "!!timestamp":
			child.Tag = "!!str"
		case isWord && child.Style == 0:
			child.Tag, child.Value = "!!bool", truth
		}
	}
}

// mapping returns nil for anything else.
func mapping(v any) tree {
	t, _ := v.(tree)
	return t
}

// items takes a single value for a list of one.
func items(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}

// text returns a scalar as it was written, and "" for anything else.
func text(v any) string {
	switch v.(type) {
	case nil, tree, []any:
		return ""
	}
	return fmt.Sprint(v)
}

func texts(v any) (all []string) {
	for _, item := range items(v) {
		all = append(all, text(item))
	}
	return all
}

func isTrue(v any) bool { return strings.EqualFold(text(v), "true") }

// isPlain reports a boolean or a number, which can name no address.
func isPlain(v any) bool {
	_, isText := v.(string)
	return !isText && text(v) != ""
}
