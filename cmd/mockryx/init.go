package main

import (
	_ "embed" // for the starter config
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"mockryx/drill/scenario"
	"mockryx/scenarios"
)

//go:embed starter.yaml
var starterConfig []byte

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write the shipped drills, a config file and the JSON Schema",
		Long:  "Write the shipped drills, a commented mockryx.yaml and the JSON Schema into DIR. No file is overwritten.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := append(args, ".")[0]
			files, err := starterFiles()
			if err != nil {
				return err
			}
			for _, name := range slices.Sorted(maps.Keys(files)) {
				path := filepath.Join(dir, filepath.FromSlash(name))
				outcome, err := create(path, files[name])
				if err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), outcome, path)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "\nNext: mockryx scan URL finds what your gateway guards, with no drill to write.\n"+
				"To run these drills, in %s: mockryx run scenarios/portable --gateway URL --provider-listen 127.0.0.1:4199 --var model=NAME\n", dir)
			return nil
		},
	}
}

func starterFiles() (map[string][]byte, error) {
	files := map[string][]byte{"mockryx.yaml": starterConfig, "scenario.schema.json": scenario.Schema}
	return files, fs.WalkDir(scenarios.Pack, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files["scenarios/"+name], err = fs.ReadFile(scenarios.Pack, name)
		}
		return err
	})
}

// create writes a file unless something is there already, and says which it was.
func create(path string, content []byte) (outcome string, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return "kept ", nil
	}
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path)) // or the next init would keep the part
	}
	return "wrote", nil
}
