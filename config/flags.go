package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/spf13/pflag"
)

// flagValue collects what was typed for one setting.
type flagValue struct {
	setting
	texts []string
}

// placeholder finds the word of a help text that stands for the flag's value.
var placeholder = regexp.MustCompile(`\b(FILE|PATH|DIR|URL|ADDR|GLOB|TAG|TEXT|RATE|SIZE|KEY|HEADER|FORMAT|FEATURE|DURATION|PREFIX|SUBJECT|NAME=\w+|SOURCE=\w+|NAME|ID|N|none)\b`)

// Set ignores an empty value, so that an unset shell variable does not undo a setting.
func (v *flagValue) Set(text string) error {
	if text != "" {
		v.texts = append(v.texts, text)
	}
	return nil
}

func (v *flagValue) String() string { return v.Tag.Get("default") }

func (v *flagValue) Type() string {
	if v.StructField.Type.Kind() == reflect.Bool {
		return "bool"
	}
	return placeholder.FindString(v.Tag.Get("help"))
}

// Bind adds the flags of the given groups to a command.
func Bind(flags *pflag.FlagSet, groups ...Group) {
	for _, s := range settings {
		if !slices.Contains(groups, Group(s.Tag.Get("group"))) {
			continue
		}
		help := s.Tag.Get("help")
		if s.many() {
			help += " (repeatable)"
		}
		flag := flags.VarPF(&flagValue{setting: s}, s.flag(), "", help)
		if s.Type.Kind() == reflect.Bool {
			flag.NoOptDefVal, flag.DefValue = "true", "false"
		}
	}
}

// BindFile adds --config and --profile to a command.
func BindFile(flags *pflag.FlagSet) {
	flags.String("config", "", "read settings from `FILE` (default "+defaultFile+", if it is there)")
	flags.StringP("profile", "p", "", "use the profile of this `NAME` in that file")
}

func fromFlags(flags *pflag.FlagSet) (layer, error) {
	values := layer{}
	var errs []error
	for _, s := range settings {
		flag := flags.Lookup(s.flag())
		if flag == nil {
			continue
		}
		typed, ours := flag.Value.(*flagValue)
		if !ours || len(typed.texts) == 0 {
			continue
		}
		var err error
		if values[s.key()], err = s.parse(typed.texts...); err != nil {
			errs = append(errs, fmt.Errorf("--%s %w", s.flag(), err))
		}
	}
	return values, errors.Join(errs...)
}
