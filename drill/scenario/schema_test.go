package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/dialect"
	"mockryx/scenarios"
)

func TestSchemaHasTheLoadersKeys(t *testing.T) {
	keys := map[string][]string{
		"vary": axisKeys, "step": stepKeys, "request": requestKeys, "tool_check": toolCheckKeys, "mcp": mcpKeys,
		"http": httpKeys, "signal": signalKeys, "headers": headerKeys, "script": scriptKeys, "tool_call": toolCallKeys,
		"usage": usageKeys, "listed_tool": listedKeys, "expect": slices.Clone(assert.Keys[""]), "tool_calls": ranKeys, "received": receivedKeys,
		"reaction": reactionKeys, "rules": matcherKeys, "agent": agentKeys, "command": commandKeys, "served_tool": servedKeys, "scanner": scannerKeys, "logs": logsKeys,
		"lock": lockKeys, "guard": guardKeys, "form": formKeys, "acceptance": acceptKeys,
	}
	same := func(what string, inSchema, inLoader []string) {
		slices.Sort(inSchema)
		if !slices.Equal(inSchema, slices.Sorted(slices.Values(inLoader))) {
			t.Errorf("%s: the schema has %v, and the loader %v", what, inSchema, inLoader)
		}
	}
	schema := gjson.ParseBytes(Schema)
	same("a drill", slices.Collect(maps.Keys(schema.Get("properties").Map())), drillKeys)
	for name, definition := range schema.Get("$defs").Map() {
		same(name, slices.Collect(maps.Keys(definition.Get("properties").Map())), keys[name])
	}
	for path, choices := range map[string][]string{
		"place": dialect.Places(), "spelling": dialect.Spellings, "script.properties.fault": faults,
		"api": dialect.Names(), "depth": dialect.Depths(), "split": dialect.Splits,
		"path": AxisNamed("path").Values(), "wire": AxisNamed("wire").Values(),
	} {
		var listed []string
		for _, value := range schema.Get("$defs." + path + ".enum").Array() {
			listed = append(listed, value.Str)
		}
		same(path, listed, choices)
	}
}

func TestSchemaJudgesFilesAsTheLoaderDoes(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema")
	validate := func(text string) error {
		for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
			var tree any
			if err := decoder.Decode(&tree); errors.Is(err, io.EOF) {
				return nil
			}
			encoded, _ := json.Marshal(tree)
			instance, _ := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
			if err := schema.Validate(instance); err != nil {
				return err
			}
		}
	}

	top, _ := fs.Glob(scenarios.Pack, "*.yaml")
	below, _ := fs.Glob(scenarios.Pack, "*/*.yaml")
	for _, file := range append(top, below...) {
		text, _ := fs.ReadFile(scenarios.Pack, file)
		if err := validate(string(text)); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
	for _, bad := range []string{expecting("{stauts: 403}"), expecting("{reply: {containz: x}}"), "name: d\nsteps: []\n", withStep("expect: {status: 200}")} {
		if validate(bad) == nil {
			t.Errorf("the schema accepts:\n%s", bad)
		}
	}
}
