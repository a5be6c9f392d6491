package hub

import (
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

func startEtcd(dir string, id identity) (*embed.Etcd, error) {
	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, "etcd")
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	// The data is thrown away on exit.
	config.UnsafeNoFsync = true
	// A lone member has no peers to listen for, and need not wait long to elect itself.
	config.ListenPeerUrls = nil
	config.TickMs, config.ElectionMs = 20, 200

	config.ListenClientUrls = []url.URL{{Scheme: "https", Host: net.JoinHostPort(loopback, "0")}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.EnableGRPCGateway = false
	tls := &config.ClientTLSInfo
	tls.CertFile, tls.KeyFile, tls.TrustedCAFile, tls.ClientCertAuth = id.certFile, id.keyFile, id.certFile, true

	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return etcd, nil
	case <-time.After(startTimeout):
		etcd.Close()
		return nil, fmt.Errorf("it was not ready after %s", startTimeout)
	}
}
