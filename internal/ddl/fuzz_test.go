package ddl_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"binlog-relay/internal/binlog"
	"binlog-relay/internal/ddl"
	"binlog-relay/internal/ddl/ddltest"
	"binlog-relay/internal/table"
)

func FuzzParse(f *testing.F) {
	for _, cases := range []map[string]string{classes, dmlClasses} {
		for sql := range cases {
			f.Add([]byte(sql), uint8(0), uint64(0))
		}
	}
	start := applied(session(maria), "ALTER TABLE t ADD d TEXT UNIQUE, ADD e ENUM('a') DEFAULT 'a', ADD PRIMARY KEY (a), ADD SYSTEM VERSIONING")
	versions := []binlog.Version{maria, mysql57, mysql84, mysql96, binlog.ParseVersion("11.8.2-MariaDB")}
	for i, v := range versions {
		generator := ddltest.New(v, 1)
		for range 20 {
			f.Add([]byte(generator.Next(start.Tables)), uint8(i), uint64(0))
		}
	}
	charsets := []string{"", "latin1", "sjis", "gbk", "big5", "binary"}
	before := start.Tables[shop("t")].Clone()
	f.Fuzz(func(t *testing.T, sql []byte, choice uint8, mode uint64) {
		c := session(versions[int(choice)%len(versions)])
		c.SQLMode, c.ClientCharset = mode, charsets[int(choice)/len(versions)%len(charsets)]
		s := ddl.Parse(sql, c)
		if s.Kind == ddl.Unknown {
			require.NotEmpty(t, s.Problem)
		}
		for _, v := range versions {
			s.Requires(v)
		}
		schema := &ddl.Schema{Tables: maps.Clone(start.Tables), Databases: maps.Clone(start.Databases)}
		changes := s.Apply(schema)
		require.Equal(t, changes, s.Apply(schema), "Apply must be repeatable")
		require.Equal(t, before, start.Tables[shop("t")], "Apply must not change the catalog's layouts")
		seen := map[table.Name]bool{}
		for _, change := range changes {
			require.False(t, seen[change.Name], "two changes of one name")
			seen[change.Name] = true
			if change.Kind == ddl.TableDefined {
				require.Equal(t, change.Name, change.Layout.Name)
				require.NotEmpty(t, change.Layout.Columns)
			}
		}
		new(ddl.Temporaries).Resolve(s)
	})
}
