package agent

import "sync"

// lanes run the jobs of one lane in order, and those of different lanes at once. The zero value is ready.
type lanes struct {
	running sync.WaitGroup

	mu   sync.Mutex
	last map[string]chan struct{} // of each busy lane; closed when its last job has ended
}

func (l *lanes) add(lane string, job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last = map[string]chan struct{}{}
	}
	ahead, ended := l.last[lane], make(chan struct{})
	l.last[lane] = ended
	l.running.Go(func() {
		if ahead != nil {
			<-ahead
		}
		job()
		l.mu.Lock()
		defer l.mu.Unlock()
		if close(ended); l.last[lane] == ended {
			delete(l.last, lane)
		}
	})
}

func (l *lanes) busy(lane string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last[lane] != nil
}

func (l *lanes) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.last) == 0
}

func (l *lanes) wait() { l.running.Wait() }
