package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// firstFlags is the annotation that lists the flags which a newcomer needs. Help then groups a command's others.
const firstFlags = "first flags"

// flagGroups take flags by the starts of their names. The rest are "Other flags".
var flagGroups = []struct{ title, starts string }{
	{"What to drill", "model sample evasions no-provider var tag only skip agent-id start-timeout"},
	{"The agent", "deploys ready-path gateway-wait drain-timeout retention consumer data-dir dashboard-"},
	{"Reaching the gateway", "gateway api-key client-key mcp-broker header target proxy parallel timeout rate"},
	{"What else to watch", "provider-listen settle watch- log-wait no-prompt-log correlate"},
	{"What passes", "fail-on-skip require refusal baseline accept until"},
	{"Output", "format save report events"},
	{"The bus", "bus event- stream- deploy- provider-subject"},
}

// groupFlags gives each command that names its first flags a help with headings.
func groupFlags(root *cobra.Command) {
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".LocalFlags.FlagUsages", "groupedFlags .", 1))
}

func groupedFlags(cmd *cobra.Command) string {
	first, left := strings.Fields(cmd.Annotations[firstFlags]), cmd.LocalFlags()
	if len(first) == 0 {
		return left.FlagUsages()
	}
	var text strings.Builder
	listed := map[string]bool{}
	list := func(heading string, takes func(name string) bool) {
		group := &pflag.FlagSet{}
		left.VisitAll(func(flag *pflag.Flag) {
			if !listed[flag.Name] && takes(flag.Name) {
				group.AddFlag(flag)
				listed[flag.Name] = true
			}
		})
		if group.HasAvailableFlags() {
			text.WriteString(heading + group.FlagUsages())
		}
	}
	list("", func(name string) bool { return slices.Contains(first, name) })
	for _, group := range flagGroups {
		list("\n"+group.title+":\n", func(name string) bool {
			return slices.ContainsFunc(strings.Fields(group.starts), func(start string) bool { return strings.HasPrefix(name, start) })
		})
	}
	list("\nOther flags:\n", func(string) bool { return true })
	return text.String()
}

// gateWith marks a command as a gate, and names its first flags.
func gateWith(first string) map[string]string {
	return map[string]string{"gate": gate["gate"], firstFlags: first}
}
