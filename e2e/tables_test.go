package e2e_test

import (
	"fmt"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"binlog-relay/internal/lab"
	"binlog-relay/internal/lab/rig"
)

func TestSharedBatchIsCheckedForEveryTableID(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.Source.Unlogged("CREATE TABLE t (" + abc + ")")
		// The first lacks the table, so its plan passes any rows. Both have the same rules.
		lacking, replica := r.Replica("", ""), r.Replica("CREATE TABLE t ("+abc+")", "")
		r.StartRelay()
		// Batches are kept only while several clients are connected.
		idle, err := lab.OpenDump(lab.DumpOptions{Addr: r.Addr, User: rig.Plain, From: *r.Origin, Follow: true})
		require.NoError(t, err)
		defer idle.Close()
		_, err = idle.Next()
		require.NoError(t, err)
		r.Source.Exec("INSERT INTO t VALUES (1,2,3,4)")
		r.Stored()
		r.Run("schema", "show", "shop.t")
		r.Source.Unlogged("ALTER TABLE t MODIFY a INT AFTER c")
		r.Source.Exec("INSERT INTO t (id,a,b,c) VALUES (5,2,3,4)")
		r.Stored()
		r.Run("schema", "show", "shop.t")

		for _, c := range []struct{ name, want string }{{lacking.Name, "[[5 3 4 2]]"}, {replica.Name, "[[5 2 3 4]]"}} {
			inserts := rig.Only[*replication.RowsEvent](r.Events(c.name))
			require.Equal(t, c.want, fmt.Sprint(inserts[len(inserts)-1].Rows))
		}
	})
}

// Every Table_map here has the same types, so only the history tells where column a is.
func TestLookalikeTablesKeepTheirOwnPlans(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		const tables = 6
		var pinned string
		for i := range tables {
			r.Source.Unlogged(fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, %s)", i, []string{"a INT, b INT", "b INT, a INT"}[i%2]))
			pinned += fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, a INT);", i)
		}
		replica := r.Pinned(pinned, rig.Table("shop.t*", `columns = ["id", "a"]`))
		r.StartRelay()
		rows := 0
		write := func() {
			for i := range tables {
				rows++
				r.Source.Exec(fmt.Sprintf("INSERT INTO t%d (id,a,b) VALUES (%d,1,2)", i, rows))
			}
			r.Stored()
			r.Run("schema", "show", "shop.t2")
		}
		write()
		r.Source.Unlogged("FLUSH TABLES") // new table ids
		write()
		r.Source.Exec("ALTER TABLE t0 MODIFY a INT AFTER b")
		write()
		r.Source.Unlogged("ALTER TABLE t2 MODIFY a INT AFTER b")
		write()

		for range 2 { // the second reader finds the plans that the first ended with
			inserts := rig.Only[*replication.RowsEvent](r.Events(replica.Name))
			require.Len(t, inserts, rows)
			for i, insert := range inserts {
				require.Equal(t, fmt.Sprintf("t%d [[%d 1]]", i%tables, i+1), fmt.Sprintf("%s %v", insert.Table.Table, insert.Rows))
			}
		}
		replica.Attach(nil)
		for i := range tables {
			replica.SameRows(fmt.Sprintf("SELECT id,a FROM t%d", i), fmt.Sprintf("SELECT * FROM t%d", i))
		}
	})
}
