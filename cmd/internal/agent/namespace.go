package agent

import (
	"context"
	"slices"

	"mockryx/cmd/internal/storage"
)

// Each namespace of a service has a lane. Deploys that name no namespace have one too. As long as
// only one namespace has the name, they are taken for deploys to that, and the two lanes share one memory.

// A namespaceNote says that a name has a namespace.
type namespaceNote struct {
	stamp
	Lane string `json:"lane"`
}

func (a archive) noteNamespace(ctx context.Context, d deploy) error {
	if d.Namespace == "" {
		return nil
	}
	return a.index.Put(ctx, "namespace."+d.name()+"."+d.lane(), encode(namespaceNote{stamp{indexFormat}, d.lane()}))
}

// sharedLanes returns the lanes that share a memory with a deploy's, that among them.
func (a archive) sharedLanes(ctx context.Context, d deploy) ([]string, error) {
	rows, err := a.index.All(ctx, "namespace."+d.name()+".*")
	if err != nil {
		return nil, err
	}
	lanes := []string{d.name(), d.lane()}
	for _, row := range rows {
		if len(row.Value) == 0 {
			continue // it was deleted
		}
		note, err := decodeRow[namespaceNote](row)
		if err != nil {
			return nil, err
		}
		lanes = append(lanes, note.Lane)
	}
	if lanes = slices.Compact(slices.Sorted(slices.Values(lanes))); len(lanes) > 2 {
		return []string{d.lane()}, nil
	}
	return lanes, nil
}

// newest returns the last entry of a deploy's service, or nil. A further namespace begins
// from the deploys that named none, since those may have been its own.
func (a archive) newest(ctx context.Context, d deploy) (*entry, error) {
	lanes, err := a.sharedLanes(ctx, d)
	if err != nil {
		return nil, err
	}
	var last storage.Row
	for _, lane := range lanes {
		row, err := a.index.Last(ctx, "report."+lane+".*")
		if err != nil {
			return nil, err
		}
		if row.Revision > last.Revision {
			last = row
		}
	}
	if last.Revision == 0 && !slices.Contains(lanes, d.name()) {
		return a.find(ctx, d.name(), "*")
	}
	return entryOf(last, nil)
}
