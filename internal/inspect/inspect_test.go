package inspect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"binlog-relay/internal/inspect"
	"binlog-relay/internal/report"
	"binlog-relay/internal/table"
)

func TestConfigOverrulesRememberedRenames(t *testing.T) {
	name := table.Name{DB: "shop", Table: "t"}
	policy := table.Policy{Tables: []table.TableRule{{Pattern: "shop.t", Rules: table.Rules{Rename: map[string]string{"A": "x"}, Drop: []string{"B"}}}}}
	rules := inspect.Rules(policy, name, []report.Rename{
		{Table: name, Source: "a", Replica: "1"},
		{Table: name, Source: "b", Replica: "2"},
		{Table: name, Source: "c", Replica: "3"},
		{Table: table.Name{DB: "shop", Table: "other"}, Source: "d", Replica: "4"},
	})
	assert.Equal(t, map[string]string{"A": "x", "c": "3"}, rules.Rename)
}
