// Package natsd runs a NATS server with JetStream inside this process.
package natsd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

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
	}
	if addr.IP != nil {
		config.Host = addr.IP.String()
	}
	if s.nats, err = server.NewServer(config); err != nil {
		return err
	}
	var log fatalLog
	s.nats.SetLogger(&log, false, false)
	s.nats.Start()
	if err := log.first.Load(); err != nil {
		return *err
	}
	if !s.nats.ReadyForConnections(startTimeout) {
		return fmt.Errorf("not ready after %s", startTimeout)
	}
	host := config.Host
	if addr.IP == nil || addr.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	s.url = "nats://" + net.JoinHostPort(host, strconv.Itoa(s.nats.Addr().(*net.TCPAddr).Port))
	return nil
}

// URL is where clients on this machine connect. It holds no credential.
func (s *Server) URL() string { return s.url }

// Close stops the server and waits for it. It may be called twice.
func (s *Server) Close() {
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
	if s.tempDir != "" {
		_ = os.RemoveAll(s.tempDir) // at worst a folder stays in the system's temporary space
	}
}
