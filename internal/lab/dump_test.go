package lab_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"binlog-relay/internal/lab"
)

func TestDumpStartsWhereItIsTold(t *testing.T) {
	for _, kind := range lab.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			s := lab.Take(t, kind)
			s.Exec("CREATE TABLE t (v LONGBLOB); INSERT INTO t VALUES ('before')")
			starts := []lab.DumpOptions{{From: *s.End()}, {GTIDs: s.GTIDs()}}
			s.Exec("INSERT INTO t VALUES (CONCAT(REPEAT('.',17<<20),'after'))")
			for _, o := range starts {
				o.Addr, o.User = s.Addr, lab.User
				log, err := readAll(t, o)
				require.ErrorIs(t, err, io.EOF)
				require.False(t, bytes.Contains(log, []byte("before")))
				require.True(t, bytes.Contains(log, []byte("...after")))
			}
			_, err := readAll(t, lab.DumpOptions{Addr: s.Addr, User: lab.User, From: lab.Position{File: "missing.000001", Offset: 4}})
			require.ErrorContains(t, err, "1236")
		})
	}
}

func readAll(t *testing.T, o lab.DumpOptions) (log []byte, err error) {
	dump, err := lab.OpenDump(o)
	require.NoError(t, err)
	defer dump.Close()
	for err == nil {
		var event []byte
		event, err = dump.Next()
		log = append(log, event...)
	}
	return log, err
}
