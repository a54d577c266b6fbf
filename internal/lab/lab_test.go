package lab_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"binlog-relay/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestPooledServerComesBackClean(t *testing.T) {
	for _, kind := range lab.Kinds() {
		var port int
		t.Run(string(kind)+"/dirty", func(t *testing.T) {
			s := lab.Take(t, kind)
			port = s.Port
			s.SetGlobal("binlog_row_image", "MINIMAL")
			s.Exec("CREATE TABLE t (id INT PRIMARY KEY); CREATE DATABASE `odd``name`; CREATE USER guest@'%'; SET GLOBAL character_set_server=latin1")
			s.Connect().Exec("BEGIN; INSERT INTO t VALUES (1)")
			s.SetGlobal("read_only", "1")
		})
		t.Run(string(kind)+"/clean", func(t *testing.T) {
			s := lab.Take(t, kind)
			require.Equal(t, port, s.Port)
			require.Equal(t, [][]string{{"FULL", "utf8mb4", "0", "NULL", "1.50"}},
				s.Query("SELECT @@binlog_row_image, @@character_set_database, @@read_only+0, NULL, 1.50"))
			require.Empty(t, s.Query("SHOW TABLES"))
			require.Empty(t, s.Query("SHOW DATABASES LIKE 'odd%'"))
			require.Empty(t, s.Query("SELECT 1 FROM mysql.user WHERE user='guest'"))
			require.Empty(t, s.GTIDs())
			require.Equal(t, "binlog.000001", s.End().File)
		})
	}
}

func TestReplicaFollowsAcrossACrash(t *testing.T) {
	for _, kind := range lab.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			source, replica := lab.Take(t, kind), lab.Take(t, kind)
			source.SetGlobal("binlog_row_image", "MINIMAL")
			replica.Follow(source.Addr, lab.User, lab.Password, nil)
			source.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
			source.Kill()
			source.Restart()
			source.Exec("INSERT INTO t VALUES (2)")
			lab.Eventually(t, "equal GTIDs", func() bool { return replica.GTIDs() == source.GTIDs() })
			require.Equal(t, [][]string{{"1"}, {"2"}}, replica.Query("SELECT id FROM t ORDER BY id"))
			require.Equal(t, "Yes", replica.ReplicaStatus()["Replica_SQL_Running"])
			require.Equal(t, "MINIMAL", source.Value("SELECT @@binlog_row_image"))
			require.Error(t, source.TryExec("SELECT 1; SELECT missing"))
		})
	}
}

func TestParseKinds(t *testing.T) {
	kinds, err := lab.ParseKinds("MariaDB, 9.6")
	require.NoError(t, err)
	require.Equal(t, []lab.Kind{lab.MariaDB, lab.MySQL96}, kinds)
	_, err = lab.ParseKinds("8.3")
	require.ErrorContains(t, err, `unknown server "8.3"`)
}
