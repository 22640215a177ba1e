package main

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/internal/prose"
	"mockryx/internal/redact"
)

// notRepeated are the flags that choose drills, write something or keep the program running.
// Of these, a result gets back the ones that its drill needs.
var notRepeated = []string{
	"only", "tag", "var", "baseline", "format", "save", "report", "write", "accept", "until", "serve", "listen",
}

var (
	// urlSecret finds the user or the query of an address.
	urlSecret = regexp.MustCompile(`://[^/]*@|://.*\?`)
	// nameOfValue finds the variables and flags that a command is given.
	nameOfValue = regexp.MustCompile(`\w+[= ]`)
)

// repeatable returns the arguments that run the same drills again, with a mask for each value that may hold a secret.
func repeatable(cmd *cobra.Command) []string {
	var flags []string
	typed := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	typed.AddFlagSet(cmd.Flags())
	_ = typed.ParseAll(withTwoDashes(cmd.Root(), os.Args[1:]), func(flag *pflag.Flag, value string) error { // they have been parsed once
		switch name := flag.Name; {
		case slices.Contains(notRepeated, name), cmd.Name() == "run" && (name == "require" || name == "watch-log"):
		case flag.NoOptDefVal == value && value != "":
			flags = append(flags, "--"+name)
		case flag.NoOptDefVal != "":
			flags = append(flags, "--"+name+"="+value)
		default:
			flags = append(flags, "--"+name, masked(name, value))
		}
		return nil
	})
	args := []string{cmd.Name()}
	for _, arg := range cmd.Flags().Args() {
		if urlSecret.MatchString(arg) { // the address of a scan
			flags = append(flags, "--gateway", prose.Mask)
		} else {
			args = append(args, arg)
		}
	}
	return append(args, flags...)
}

func masked(flag, value string) string {
	switch {
	case value == "":
		return value
	case flag == "header":
		name, _, _ := strings.Cut(value, ":")
		return name + ": " + prose.Mask
	case flag == "target" && urlSecret.MatchString(value):
		name, _, _ := strings.Cut(value, "=")
		return name + "=" + prose.Mask
	case flag == "api-key", urlSecret.MatchString(value),
		flag == "start" && slices.ContainsFunc(nameOfValue.FindAllString(value, -1), redact.MentionsSecret),
		(flag == "bus" || flag == "proxy") && strings.Contains(value, "@"): // these need no scheme
		return prose.Mask
	}
	return value
}
