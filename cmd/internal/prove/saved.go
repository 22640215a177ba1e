package prove

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"mockryx/cmd/internal/app"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/decode"
)

const maxSavedProof = 64 << 20

// Formats are those of a proof.
var Formats = report.Formats{"human", "json", "markdown"}

// Render writes the proof in one of its [Formats].
func (p *Proof) Render(w io.Writer, format string) error {
	switch strings.ToLower(format) {
	case "json":
		return report.WriteJSON(w, p)
	case "markdown":
		return p.markdown(w)
	default:
		return p.Print(w)
	}
}

// Save writes the proof to every file. One that fails is an error of the proof.
func (p *Proof) Save(files app.Files) {
	files.Write(func(w io.Writer, f app.File) error { return p.Render(w, f.Format) }, p.AddError)
}

// ErrNoProof says that a file is something else, such as the report of a run.
var ErrNoProof = errors.New("not a saved proof")

// Read loads a saved proof. The verdict is worked out again, so an edited field cannot hide a survivor.
func Read(path string) (*Proof, error) {
	// A pipe can be read only once, and may hold a report.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSavedProof {
		return nil, ErrNoProof
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text := decode.Text(raw)
	var head struct {
		Format int
		Canary *string // no report has one
	}
	if json.Unmarshal(text, &head) != nil || head.Canary == nil {
		return nil, ErrNoProof
	}
	if head.Format > drill.Format {
		return nil, fmt.Errorf("%s has format %d, and this Mockryx reads up to format %d", path, head.Format, drill.Format)
	}
	var p Proof
	if err := json.Unmarshal(text, &p); err != nil {
		return nil, fmt.Errorf("%s is not a whole proof: %w", path, err)
	}
	saved := p.ExitCode
	p.conclude()
	if p.ExitCode == 0 && saved != 0 {
		p.AddError(fmt.Errorf("the proof says that it exited with %d, and shows no cause", saved))
	}
	return &p, nil
}
