package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mockryx/internal/decode"
	"mockryx/internal/safefile"
)

// dropOverriddenKeys lets a key replace the config file's, whether each is given as a
// value or as a file. The last two layers are the variables and the flags, where giving both is an error.
func dropOverriddenKeys(layers []layer) {
	for i := range max(len(layers)-2, 0) {
		for _, stronger := range layers[i+1:] {
			for name := range stronger {
				if key, isFile := strings.CutSuffix(name, "_file"); isFile {
					delete(layers[i], key)
				} else {
					delete(layers[i], name+"_file")
				}
			}
		}
	}
}

// readKeys fills in each key from its file, unless the command has no use for
// it: a job that only validates need not hold the secrets. No error shows a key.
func (s *Settings) readKeys(hasFlag func(string) bool) error {
	keys := []key{
		{"the API key", "api-key-file", &s.APIKey, s.APIKeyFile},
		{"the client key", "client-key-file", &s.ClientKey, s.ClientKeyFile},
		{"the MCP broker key", "mcp-broker-key-file", &s.MCPBrokerKey, s.MCPBrokerKeyFile},
		{"the bus token", "bus-token-file", &s.BusToken, s.BusTokenFile},
		{"the dashboard token", "dashboard-token-file", &s.DashboardToken, s.DashboardTokenFile},
		{"the gate token", "gate-token-file", &s.GateToken, s.GateTokenFile},
	}
	for _, key := range keys {
		if err := key.read(hasFlag); err != nil {
			return err
		}
	}
	for name, agent := range s.Agents {
		if err := (key{"the key of the agent " + name, "api-key-file", &agent.APIKey, agent.APIKeyFile}).read(hasFlag); err != nil {
			return err
		}
		s.Agents[name] = agent
	}
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Callers)) {
		c := s.Callers[name]
		if err := (key{"the key of the caller " + name, "api-key-file", &c.APIKey, c.APIKeyFile}).read(hasFlag); err != nil {
			return err
		}
		if other := owners[c.APIKey]; other != "" && c.APIKey != "" {
			return fmt.Errorf("the callers %s and %s have the same key, so the gateway cannot tell them apart", other, name)
		}
		s.Callers[name], owners[c.APIKey] = c, name
	}
	if s.MCPBrokerKey != "" && s.MCPBrokerKey == s.ClientKey {
		return errors.New("the MCP broker key must differ from the client key: each is for one service only")
	}
	return nil
}

type key struct {
	name, flag string
	value      *string
	file       string
}

func (k key) read(hasFlag func(string) bool) (err error) {
	*k.value = strings.TrimSpace(*k.value)
	switch {
	case strings.ContainsFunc(*k.value, unicode.IsControl):
		return fmt.Errorf("%s holds a line break or a control character", k.name)
	case k.file == "" || !hasFlag(k.flag):
	case *k.value != "":
		return fmt.Errorf("%s is given both as a value and as a file; give one", k.name)
	default:
		if *k.value, err = readKeyFile(k.file); err != nil {
			return fmt.Errorf("the file of %s: %w", k.name, err)
		}
	}
	return nil
}

func readKeyFile(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && !plainlyAPath(path):
		return "", fmt.Errorf("%w (its name is not shown, in case it is the key itself)", errors.Unwrap(err))
	case err != nil:
		return "", err
	case info.Mode().IsRegular():
		if err := checkPrivate(path, info); err != nil {
			return "", fmt.Errorf("%s %w", path, err)
		}
	case !safefile.IsPipe(path): // a pipe keeps nothing for others to read
		return "", fmt.Errorf("%s is not a regular file or a pipe", path)
	}
	raw, err := safefile.Read(path, maxFileMiB)
	if err != nil {
		return "", err
	}
	key := strings.TrimSpace(string(decode.Text(raw)))
	switch {
	case key == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.ContainsFunc(key, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return "", fmt.Errorf("%s must hold one key, with no whitespace inside", path)
	}
	return key, nil
}

var fileEnding = regexp.MustCompile(`\.[a-z]{2,5}$`)

// plainlyAPath is false of a name that may be a key, and so must not be shown.
func plainlyAPath(name string) bool {
	_, noFolder := os.Stat(filepath.Dir(name))
	return fileEnding.MatchString(name) || filepath.Dir(name) != "." && noFolder == nil
}

var headerLine = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+:[^\\x00-\\x08\\x0a-\\x1f\\x7f]*$")

// readHeaders merges the lines of the header files into Headers. Where both
// name a header, the files give way, unless they come from the stronger source.
func (s *Settings) readHeaders(hasFlag func(string) bool, filesWin bool) error {
	if !hasFlag("header-file") {
		return nil
	}
	strong, err := headerLines(s.Headers, "--header number")
	if err != nil {
		return err
	}
	var weak []string
	for _, path := range s.HeaderFiles {
		raw, err := safefile.Read(path, maxFileMiB)
		if err != nil {
			return fmt.Errorf("read the header file: %w", err)
		}
		lines, err := headerLines(strings.Split(string(decode.Text(raw)), "\n"), path+": line")
		if err != nil {
			return err
		}
		weak = append(weak, lines...)
	}
	if filesWin {
		strong, weak = weak, strong
	}
	name := func(line string) string { return line[:strings.Index(line, ":")+1] }
	weak = slices.DeleteFunc(weak, func(line string) bool { // else both would be sent
		return slices.ContainsFunc(strong, func(other string) bool { return strings.EqualFold(name(line), name(other)) })
	})
	s.Headers = slices.Concat(weak, strong)
	return nil
}

func headerLines(lines []string, where string) (headers []string, err error) {
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		// With no value, the quotes were probably left out, and the secret is the next argument.
		if !headerLine.MatchString(line) || strings.Index(line, ":") == len(line)-1 {
			return nil, fmt.Errorf("%s %d is not written as \"Name: value\"", where, i+1)
		}
		headers = append(headers, line)
	}
	return headers, nil
}
