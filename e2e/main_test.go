// Package e2e_test runs the relay's program between real servers.
package e2e_test

import (
	"fmt"
	"testing"

	"binlog-relay/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// Column lists for table t.
const (
	abc = "id INT PRIMARY KEY, a INT, b INT, c INT"
	ac  = "id INT PRIMARY KEY, a INT, c INT"
)

var (
	// mysqls are the kinds of the MySQL flavour.
	mysqls = []lab.Kind{lab.MySQL57, lab.MySQL80, lab.MySQL84, lab.MySQL96}
	// mysql8s have compressed transactions, partial JSON and row metadata.
	mysql8s = mysqls[1:]
)

// churn makes each kind of row event on t(id, a, b, c), with NULLs, for ids from first to first+9.
func churn(c *lab.Conn, first int) {
	for id := first; id < first+10; id++ {
		c.Exec(fmt.Sprintf("INSERT INTO t (id,a,b,c) VALUES (%[1]d, %[1]d*2, NULLIF(%[1]d%%3,0), NULLIF(%[1]d%%4,0)*1000)", id))
	}
	c.Exec(fmt.Sprintf("UPDATE t SET a=-a, b=b+10, c=c+20 WHERE id BETWEEN %d AND %d", first+3, first+7))
	c.Exec(fmt.Sprintf("UPDATE t SET b=99 WHERE id=%d; DELETE FROM t WHERE id=%d", first, first+5))
}

// insertAndUpdate is a load for Rig.Write in which a lost or repeated transaction changes the rows.
func insertAndUpdate(n int) string {
	return fmt.Sprintf("BEGIN; INSERT INTO t (id,a,b,c) VALUES (%[1]d,%[1]d*2,%[1]d*3,0); UPDATE t SET c=c+1 WHERE id>=%[1]d-2; COMMIT", n)
}

// prepareXA leaves a branch prepared. The XID is SQL, quotes included.
func prepareXA(c *lab.Conn, xid, statements string) {
	c.Exec(fmt.Sprintf("XA START %[1]s; %[2]s; XA END %[1]s; XA PREPARE %[1]s", xid, statements))
}
