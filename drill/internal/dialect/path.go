package dialect

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A pathForm is another address under which gateways serve an API.
type pathForm struct {
	Value
	fits func(*Dialect) bool // nil if every API has it
	// write returns the path, and what it adds to the query.
	write func(d *Dialect, path, model string) (_, query string)
}

var paths = []pathForm{
	{Value: Value{Name: "plain", Words: "the usual path"}},
	{Value: Value{Name: "slash", Words: "a path with a trailing slash"},
		write: func(_ *Dialect, path, _ string) (string, string) { return path + "/", "" }},
	{Value: Value{Name: "bare", Words: "a path without its version"},
		write: func(d *Dialect, path, _ string) (string, string) {
			version, _, _ := strings.Cut(d.base()[1:], "/")
			return strings.Replace(path, "/"+version+"/", "/", 1), ""
		}},
	{Value: Value{Name: "azure", Words: "Azure's path"},
		fits: func(d *Dialect) bool { return d.azure != "" },
		write: func(d *Dialect, path, model string) (string, string) {
			mount, moved := strings.CutSuffix(path, d.Path)
			if !moved {
				mount = ""
			}
			return mount + strings.Replace(d.azure, "{model}", model, 1), "api-version=2025-04-01-preview"
		}},
	{Value: Value{Name: "query", Words: "a path with a query"},
		write: func(_ *Dialect, path, _ string) (string, string) { return path, "beta=true" }},
}

// Paths lists the forms of an address. The first is the default.
func Paths() []Value { return values(paths) }

const azureDeployment = "/openai/deployments/{model}"

// base is the part of the API's path that an operator can move.
func (d *Dialect) base() string { return cmp.Or(d.models, d.Path) }

// onlyPath has no host, query, escape or dot segment, and does not end in a slash.
var onlyPath = regexp.MustCompile(`^(/\.*[\w~:@=+-][\w.~:@=+-]*)+$`)

// CheckRoutes returns an error unless each entry moves an API to a path.
func CheckRoutes(routes map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		if !slices.Contains(Names(), name) {
			return fmt.Errorf("routes: there is no API %q; the APIs are %s", name, strings.Join(Names(), ", "))
		}
		// The value is not shown, since an address may hold a key.
		if !onlyPath.MatchString(routes[name]) {
			return fmt.Errorf("routes.%s must be only a path below the gateway, such as /llm%s", name, Named(name).base())
		}
	}
	return nil
}

// address returns the path and query of a call. A side route moves with its API, unless it has been moved itself.
func (d *Dialect) address(p Prompt, model string, stream bool) string {
	path := d.base()
	if moved := p.Routes[d.Name]; moved != "" {
		path = moved
	} else if d.of != nil && p.Routes[d.of.Name] != "" {
		path = p.Routes[d.of.Name] + strings.TrimPrefix(path, d.of.base())
	}
	var query, added string
	if d.models != "" {
		method := d.Path
		if stream && !d.Side {
			method, query, _ = strings.Cut(d.streamPath, "?")
		}
		path += "/" + model + method
	}
	if form := find(paths, p.Path); form.write != nil {
		path, added = form.write(d, path, model)
	}
	return strings.TrimSuffix(path+"?"+strings.Trim(query+"&"+added, "&"), "?")
}
