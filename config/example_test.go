package config_test

import (
	"fmt"
	"log"

	"github.com/spf13/pflag"

	"mockryx/config"
)

// A command binds the groups of settings that it needs. A flag beats the profile, which beats the rest of the file.
func ExampleLoad() {
	flags := pflag.NewFlagSet("drill", pflag.ContinueOnError)
	config.Bind(flags, config.Target)
	config.BindFile(flags)
	if err := flags.Parse([]string{"--config", "testdata/example.yaml", "--profile", "staging", "--parallel", "2"}); err != nil {
		log.Fatal(err)
	}
	s, err := config.Load(flags, "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("from the flag:", s.Parallel)
	fmt.Println("from the profile:", s.Gateway)
	fmt.Println("from the file:", s.Timeout)
	fmt.Println("by default:", s.Settle)
	// Output:
	// from the flag: 2
	// from the profile: https://gateway.staging.example.com
	// from the file: 30s
	// by default: 3s
}
