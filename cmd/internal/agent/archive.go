package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/drill"
	"mockryx/drill/report"
)

const (
	reportBucket = "MOCKRYX_REPORTS"
	indexBucket  = "MOCKRYX_INDEX"

	// indexFormat is the version of every value in the index.
	indexFormat = 1
)

var (
	// ErrNoReport means that the bus holds no such report, or no longer does.
	ErrNoReport = errors.New("the bus holds no such report")

	errUnreadable = errors.New("unreadable")

	runIDForm = regexp.MustCompile(`^[\w-]{1,128}$`)
)

// An archive is the agent's memory on the bus: reports in an object store, and an index.
// Writing an entry is the one step that makes a report its deploy's answer and its lane's baseline.
type archive struct {
	index   storage.Table
	reports storage.Objects
}

func openArchive(conn *bus.Conn) archive {
	return archive{storage.NewTable(conn, indexBucket), storage.NewObjects(conn, reportBucket)}
}

// stamp is part of every value in the index.
type stamp struct {
	Format int `json:"format"`
}

type entry struct {
	stamp
	RunID  string `json:"run_id"`
	Lane   string `json:"lane"`
	Object string `json:"object"`
	// Baseline is the object that the next run compares with: Object, unless that had an unreadable baseline itself.
	Baseline   string    `json:"baseline"`
	DeployedAt time.Time `json:"deployed_at"`
	Sequence   uint64    `json:"sequence,omitempty"` // of the deploy in its stream

	stored time.Time // by the server's clock
}

func (e *entry) key() string { return "report." + e.Lane + "." + e.RunID }

// digest makes one short key token of any texts.
func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:12])
}

// digestIn is the digest of texts in a namespace. Where that is empty, it adds nothing.
func digestIn(namespace string, texts ...string) string {
	if namespace != "" {
		texts = append(texts, namespace)
	}
	return digest(texts...)
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // strings, numbers and times always encode
	return text
}

func decodeRow[T entry | watchRecord](row storage.Row) (*T, error) {
	var version stamp
	value := new(T)
	err := json.Unmarshal(row.Value, &version)
	if err == nil && version.Format != indexFormat {
		err = fmt.Errorf("it has format %d, and this Mockryx reads format %d", version.Format, indexFormat)
	}
	if err == nil {
		err = json.Unmarshal(row.Value, value)
	}
	if err != nil {
		return nil, fmt.Errorf("revision %d of %s is %w: %w", row.Revision, indexBucket, errUnreadable, err)
	}
	return value, nil
}

// find returns the newest entry of a lane and a run, either of which may be *, or nil.
func (a archive) find(ctx context.Context, lane, runID string) (*entry, error) {
	row, err := a.index.Last(ctx, "report."+lane+"."+runID)
	if err != nil || len(row.Value) == 0 {
		return nil, err
	}
	found, err := decodeRow[entry](row)
	if err == nil {
		found.stored = row.Time
	}
	return found, err
}

func (a archive) load(ctx context.Context, object string) (*drill.Report, error) {
	if object == "" {
		return nil, fmt.Errorf("an earlier entry of %s is %w", indexBucket, errUnreadable)
	}
	packed, err := a.reports.Get(ctx, object)
	if errors.Is(err, storage.ErrNoObject) {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	} else if err != nil {
		return nil, err
	}
	var result *drill.Report
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		result, err = report.Read(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is %w: %w", object, errUnreadable, err)
	}
	return result, nil
}

// upload stores a report under a name of its own, where nobody looks until an entry names it.
func (a archive) upload(ctx context.Context, result *drill.Report) (object string, err error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(report.Render(packer, result, "json"), packer.Close()); err != nil {
		return "", err
	}
	object = result.RunID + "." + rand.Text()[:8] + ".json.gz"
	return object, a.reports.Put(ctx, object, packed.Bytes())
}

// commit returns storage.ErrConflict if the deploy has its report already.
func (a archive) commit(ctx context.Context, e entry) error {
	e.Format = indexFormat
	row, err := a.index.Last(ctx, e.key())
	if err != nil {
		return err
	}
	if len(row.Value) > 0 {
		return storage.ErrConflict
	}
	return a.index.Swap(ctx, e.key(), row.Revision, encode(e))
}

// A mark is something that happens to a run once. It is the start of a key in the index.
type mark string

const (
	closed    mark = "closed." // its events are published
	handedOut mark = "passed." // a gate has handed out its pass
)

func (a archive) set(ctx context.Context, m mark, runID string) error {
	return a.index.Put(ctx, string(m)+runID, encode(stamp{indexFormat}))
}

func (a archive) has(ctx context.Context, m mark, runID string) (bool, error) {
	row, err := a.index.Last(ctx, string(m)+runID)
	return len(row.Value) > 0, err
}

// begin leaves the key of closed empty, and reports whether the run had begun before.
func (a archive) begin(ctx context.Context, runID string) (again bool, err error) {
	err = a.index.Swap(ctx, string(closed)+runID, 0, nil)
	if errors.Is(err, storage.ErrConflict) {
		return true, nil
	}
	return false, err
}

// expire deletes the reports from before cutoff that nothing needs any more.
// Their entries stay, so that an old deploy is never answered twice.
func (a archive) expire(ctx context.Context, cutoff time.Time) error {
	objects, err := a.reports.OlderThan(ctx, cutoff)
	if err != nil {
		return err
	}
	for _, object := range objects {
		needed, err := a.needs(ctx, object)
		if err == nil && !needed {
			err = a.reports.Delete(ctx, object)
		}
		if err != nil && !errors.Is(err, errUnreadable) && !errors.Is(err, storage.ErrNoObject) {
			return err
		}
	}
	return nil
}

// needs reports whether an object is a lane's latest report or baseline, has yet to be announced, or is no report.
func (a archive) needs(ctx context.Context, object string) (bool, error) {
	runID, _, _ := strings.Cut(object, ".")
	if !runIDForm.MatchString(runID) || !strings.HasSuffix(object, ".json.gz") {
		return true, nil
	}
	// Until then, its upload may also be about to be committed.
	if done, err := a.has(ctx, closed, runID); !done {
		return true, err
	}
	own, err := a.find(ctx, "*", runID)
	if err != nil {
		return true, err
	}
	if own == nil || own.Object != object {
		return false, nil
	}
	latest, err := a.find(ctx, own.Lane, "*")
	if err != nil {
		return true, err
	}
	return latest != nil && (latest.Object == object || latest.Baseline == object), nil
}

// ReadReport returns the stored report of a run. It changes nothing on the bus.
func ReadReport(ctx context.Context, conn *bus.Conn, runID string) (*drill.Report, error) {
	return openArchive(conn).read(ctx, runID)
}

func (a archive) read(ctx context.Context, runID string) (*drill.Report, error) {
	if !runIDForm.MatchString(runID) {
		return nil, fmt.Errorf("%w: that is not a run id", ErrNoReport)
	}
	found, err := a.find(ctx, "*", runID)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, fmt.Errorf("%w: %s; only \"mockryx serve\" stores reports", ErrNoReport, runID)
	}
	result, err := a.load(ctx, found.Object)
	if errors.Is(err, storage.ErrNoObject) {
		return nil, fmt.Errorf("%w: that of %s has expired or is damaged", ErrNoReport, found.RunID)
	}
	return result, err
}
