package sandbox

import (
	"crypto/sha256"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const maxRows = 200_000

// A digest stands for an id that a caller chose, whatever its length.
type digest [sha256.Size]byte

func digestOf(id string) digest { return sha256.Sum256([]byte(id)) }

// A table is a map for concurrent use that forgets its least recently used rows.
type table[V any] struct {
	mu   sync.Mutex
	rows *simplelru.LRU[digest, V]
}

func newTable[V any]() *table[V] { return newTableOf[V](maxRows) }

func newTableOf[V any](size int) *table[V] {
	rows, _ := simplelru.NewLRU[digest, V](size, nil) // only a size below one is an error
	return &table[V]{rows: rows}
}

// update stores and returns what change makes of a row, which is zero if it is new.
func (t *table[V]) update(id string, change func(V) V) V {
	key := digestOf(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	row, _ := t.rows.Get(key)
	row = change(row)
	t.rows.Add(key, row)
	return row
}

func (t *table[V]) get(id string) (V, bool) {
	key := digestOf(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rows.Get(key)
}

func (t *table[V]) put(id string, row V) {
	t.update(id, func(V) V { return row })
}

// take removes a row. Of several callers, only one gets it.
func (t *table[V]) take(id string) (V, bool) {
	key := digestOf(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	row, _ := t.rows.Peek(key)
	return row, t.rows.Remove(key)
}
