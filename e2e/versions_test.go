package e2e_test

import (
	"slices"
	"testing"

	"binlog-relay/internal/lab"
	"binlog-relay/internal/lab/rig"
)

// This file tests sources and replicas of different MySQL versions. With only 8.4
// in $RELAY_TEST_SERVERS, 5.7 joins it; make test-all runs every pair.

func otherMySQLs(source lab.Kind) []lab.Kind {
	return slices.DeleteFunc(slices.Clone(mysqls), func(k lab.Kind) bool {
		return k == source || k != lab.MySQL57 && !slices.Contains(lab.Kinds(), k)
	})
}

func TestOneSourceFeedsOtherVersions(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		if r.Kind == lab.MySQL57 {
			r.Source.SetGlobal("log_bin_use_v1_row_events", "1")
		} else {
			r.Source.SetGlobal("binlog_transaction_compression", "1")
			r.Source.SetGlobal("binlog_row_value_options", "PARTIAL_JSON")
		}
		const same = "CREATE TABLE same (id INT PRIMARY KEY, doc JSON);"
		r.Source.Unlogged(same + "CREATE TABLE t (" + abc + ", doc JSON)")
		for _, kind := range otherMySQLs(r.Kind) {
			r.ReplicaOn(lab.Take(t, kind), same+"CREATE TABLE t ("+ac+", doc JSON)", "")
		}
		r.Start()
		churn(r.Source.Conn, 1)
		r.Source.Exec("INSERT INTO same VALUES (1,NULL)")
		for _, name := range []string{"t", "same"} {
			r.Source.Exec("UPDATE " + name + " SET doc=JSON_OBJECT('n',1,'pad',REPEAT('p',500)); UPDATE " + name + " SET doc=JSON_SET(doc,'$.n',2)")
		}
		prepareXA(r.Source.Conn, "'x'", "UPDATE t SET a=a+1")
		r.Source.Exec("XA COMMIT 'x'; FLUSH BINARY LOGS")
		r.Source.Exec("SET NAMES utf8mb4; CREATE TABLE u (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO u VALUES (1,'é')")
		for _, replica := range r.Replicas {
			replica.Same("id,a,c,doc")
			replica.SameRows("SELECT * FROM same", "")
			replica.SameRows("SELECT * FROM u", "")
		}
	}, mysqls...)
}

func TestOldReplicaWithNoRulesStopsAtWhatCannotBeTranslated(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.Source.SetGlobal("binlog_transaction_compression", "1")
		old := r.ReplicaOn(lab.Take(t, lab.MySQL57), "", "")
		old.BlockAddr = ""
		r.StartRelay()
		old.Attach(r.Origin)
		r.Source.Exec("SET NAMES utf8mb4; CREATE TABLE t (" + abc + ")")
		churn(r.Source.Conn, 1)
		old.Same("*")

		r.Source.Exec("ALTER TABLE t ADD d INT, ALGORITHM=INSTANT; UPDATE t SET d=id")
		old.Stops("INSTANT", "5.7", "--withhold")
		old.Unlogged("ALTER TABLE t ADD d INT")
		r.Run("resume", old.Name, "--withhold")
		old.Replication("START REPLICA")
		old.Same("*")

		r.Source.Exec("SET gtid_next='AUTOMATIC:batch'; DELETE FROM t; SET gtid_next='AUTOMATIC'")
		old.Stops("tagged GTID", ":batch:")
	}, lab.MySQL84, lab.MySQL96)
}
