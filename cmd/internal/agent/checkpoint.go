package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"

	"mockryx/cmd/internal/storage"
)

// A checkpoint is what an observer's user has made of all that it has read up to there. It can always be made anew.
type checkpoint struct {
	Entries, Deploys storage.Place
	State            []byte
}

// Save stores a state, with how far Stored and Announced have read. It leaves that to another observer which is at it.
func (o *Observer) Save(ctx context.Context, state []byte) error {
	// Two that replace an object at once would leave one's content behind for ever.
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	lease, err := takeLease(waiting, o.leases, o.checkpoint, func() { giveUp(errLeaseLost) })
	if errors.Is(err, errLeaseLost) {
		return nil
	} else if err != nil {
		return err
	}
	ctx, release := lease.hold(ctx)
	defer release()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	saved := checkpoint{o.entries.Place, o.deploys.Place, state}
	if err := errors.Join(gob.NewEncoder(packer).Encode(saved), packer.Close()); err != nil {
		return err
	}
	return o.archive.reports.Put(ctx, o.checkpoint, packed.Bytes())
}

// Resume hands restore the state that was saved last, if there is one. If that succeeds, Stored and Announced go on from there.
func (o *Observer) Resume(ctx context.Context, restore func(state []byte) error) error {
	packed, err := o.archive.reports.Get(ctx, o.checkpoint)
	if errors.Is(err, storage.ErrNoObject) {
		return nil
	} else if err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	var saved checkpoint
	if err := gob.NewDecoder(unpacked).Decode(&saved); err != nil {
		return err
	}
	if err := restore(saved.State); err != nil {
		return err
	}
	o.entries.Place, o.deploys.Place = saved.Entries, saved.Deploys
	return nil
}
