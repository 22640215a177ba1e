// Package natsd runs a NATS server with JetStream inside this process.
package natsd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const startTimeout = 30 * time.Second

// Options configure a [Server].
type Options struct {
	// Listen is host:port. The default is a free port on 127.0.0.1.
	Listen string
	// DataDir holds the streams. The default is a temporary folder that Close removes.
	DataDir string
	// Token is what clients must present. It is required beyond loopback.
	Token string
	// SyncAlways puts each message on disk before it is acknowledged.
	SyncAlways bool
}

// A Server is a running NATS server.
type Server struct {
	nats    *server.Server
	config  *server.Options
	lock    *flock.Flock
	url     string
	tempDir string
}

// Start returns once the server accepts clients. It leaves signals to the caller.
func Start(opts Options) (*Server, error) {
	listen := cmp.Or(opts.Listen, "127.0.0.1:0")
	s := &Server{}
	if err := s.start(listen, opts); err != nil {
		s.Close()
		return nil, fmt.Errorf("start the embedded bus on %s: %w", listen, err)
	}
	return s, nil
}

func (s *Server) start(listen string, opts Options) error {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return err
	}
	if !addr.IP.IsLoopback() && opts.Token == "" {
		return errors.New("listening beyond loopback needs a token")
	}
	if opts.DataDir == "" {
		if s.tempDir, err = os.MkdirTemp("", "mockryx-bus-"); err != nil {
			return err
		}
	}
	config := &server.Options{
		Port:          cmp.Or(addr.Port, server.RANDOM_PORT),
		Authorization: opts.Token,
		JetStream:     true,
		StoreDir:      cmp.Or(opts.DataDir, s.tempDir),
		SyncAlways:    opts.SyncAlways,
		NoSigs:        true,
		// The default is a share of the room at the start, so a server that started on a full disk would never store.
		JetStreamMaxStore: 1 << 60,
	}
	if addr.IP != nil {
		config.Host = addr.IP.String()
	}
	if err := s.lockData(config.StoreDir); err != nil {
		return err
	}
	s.config = config
	if err := s.launch(); err != nil {
		return err
	}
	config.Port = s.nats.Addr().(*net.TCPAddr).Port // a restart keeps it
	host := config.Host
	if addr.IP == nil || addr.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	s.url = "nats://" + net.JoinHostPort(host, strconv.Itoa(config.Port))
	return nil
}

// lockData keeps a second server out of the folder, which NATS itself would let in to corrupt it.
func (s *Server) lockData(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	s.lock = flock.New(filepath.Join(dir, "bus.lock"))
	locked, err := s.lock.TryLock()
	if err == nil && !locked {
		return fmt.Errorf("another process is using the data folder %s", dir)
	}
	return err
}

func (s *Server) launch() error {
	nats, err := server.NewServer(s.config.Clone())
	if err != nil {
		return err
	}
	s.nats = nats
	var log fatalLog
	nats.SetLogger(&log, false, false)
	nats.Start()
	if err := log.first.Load(); err != nil {
		return *err
	}
	if !nats.ReadyForConnections(startTimeout) {
		return fmt.Errorf("not ready after %s", startTimeout)
	}
	return nil
}

func (s *Server) stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// URL is where clients on this machine connect. It holds no credential.
func (s *Server) URL() string { return s.url }

// Close stops the server and waits for it. It may be called twice.
func (s *Server) Close() {
	if s.nats != nil {
		s.stop()
	}
	if s.lock != nil {
		s.lock.Close()
	}
	if s.tempDir != "" {
		_ = os.RemoveAll(s.tempDir) // at worst a folder stays in the system's temporary space
	}
}
