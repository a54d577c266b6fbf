package rig_test

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"binlog-relay/internal/lab"
	"binlog-relay/internal/lab/rig"
)

func TestForwarderCutsAtTheExactByte(t *testing.T) {
	listener, err := net.Listen("tcp", lab.Loopback(0))
	require.NoError(t, err)
	defer listener.Close()
	f := rig.Forward(t, listener.Addr().String())
	f.CutAfter(func() int { return 4 })

	client, err := net.Dial("tcp", f.Addr)
	require.NoError(t, err)
	defer client.Close()
	server, err := listener.Accept()
	require.NoError(t, err)
	defer server.Close()

	f.Hold()
	_, err = io.WriteString(server, "0123456789")
	require.NoError(t, err)
	require.Zero(t, f.Cuts())
	f.Release()
	got, err := io.ReadAll(client)
	require.NoError(t, err)
	require.Equal(t, "0123", string(got))
	require.Equal(t, 1, f.Cuts())
}
