package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

// sure is for making keys and tokens, which fails only on a mistake in the test.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func lockWithToken(t *testing.T, o *server.Options) []string {
	o.Authorization = "placeholder-token"
	return []string{"--bus-token-file", writeFile(t, "token", o.Authorization+"\n")}
}

func lockWithNKey(t *testing.T, o *server.Options) []string {
	user := sure(nkeys.CreateUser())
	o.Nkeys = []*server.NkeyUser{{Nkey: sure(user.PublicKey())}}
	return []string{"--bus-nkey", writeFile(t, "user.nk", string(sure(user.Seed())))}
}

func lockWithCredentials(t *testing.T, o *server.Options) []string {
	operator, user := sure(nkeys.CreateOperator()), sure(nkeys.CreateUser())
	resolver := new(server.MemAccResolver)
	addAccount := func(limits jwt.JetStreamLimits) nkeys.KeyPair {
		account := sure(nkeys.CreateAccount())
		claims := jwt.NewAccountClaims(sure(account.PublicKey()))
		claims.Limits.JetStreamLimits = limits
		agentMust(t, resolver.Store(claims.Subject, sure(claims.Encode(operator))))
		return account
	}
	o.TrustedKeys, o.AccountResolver = []string{sure(operator.PublicKey())}, resolver
	o.SystemAccount = sure(addAccount(jwt.JetStreamLimits{}).PublicKey())
	account := addAccount(jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1})
	token := sure(jwt.NewUserClaims(sure(user.PublicKey())).Encode(account))
	return []string{"--bus-creds", writeFile(t, "user.creds", string(sure(jwt.FormatUserConfig(token, sure(user.Seed())))))}
}

// lockWithTLS borrows httptest's certificate for 127.0.0.1, as the server's, the CA's and the client's.
func lockWithTLS(t *testing.T, o *server.Options) []string {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair := donor.TLS.Certificates[0]
	o.TLSConfig, o.TLSTimeout = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}, patience.Seconds()
	asPEM := func(kind string, der []byte) string {
		return writeFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	certificate := asPEM("CERTIFICATE", pair.Certificate[0])
	return []string{"--bus-ca", certificate, "--bus-cert", certificate, "--bus-key", asPEM("PRIVATE KEY", sure(x509.MarshalPKCS8PrivateKey(pair.PrivateKey)))}
}

func TestEachWayToSignInToTheBus(t *testing.T) {
	t.Parallel()
	gateway := gatewayThat(t, func(http.ResponseWriter, *http.Request) {})
	drill := writeFile(t, "d.yaml", "name: d\nsteps: [{name: s, http: {path: /}, expect: {status: 200}}]")
	for name, lock := range map[string]func(*testing.T, *server.Options) []string{
		"token": lockWithToken, "nkey": lockWithNKey, "credentials": lockWithCredentials, "TLS": lockWithTLS,
	} {
		t.Run(name, func(t *testing.T) {
			options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}
			flags := lock(t, options)
			bus := sure(server.NewServer(options))
			bus.Start()
			defer bus.WaitForShutdown()
			defer bus.Shutdown()
			if !bus.ReadyForConnections(patience) {
				t.Fatal("the bus did not start")
			}
			run := []string{"run", drill, "--gateway", gateway, "--bus", bus.ClientURL()}
			mockryx(t, run...).exits(2)
			mockryx(t, append(run, flags...)...).exits(0)
		})
	}
}
