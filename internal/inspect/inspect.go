// Package inspect works out, from outside the relay, how a downstream is fed.
// It is what the check and verify commands have in common.
package inspect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"binlog-relay/internal/client"
	"binlog-relay/internal/report"
	"binlog-relay/internal/table"
	"binlog-relay/schemacache"
)

// Layouts are one server's tables.
type Layouts map[table.Name]*table.Layout

// Names returns the tables in order.
func (l Layouts) Names() []table.Name {
	return slices.SortedFunc(maps.Keys(l), func(a, b table.Name) int { return strings.Compare(a.String(), b.String()) })
}

// Hidden splits an error of schemacache into a missing grant and any other failure.
func Hidden(err error) (*schemacache.GrantError, error) {
	if hidden, ok := errors.AsType[*schemacache.GrantError](err); ok {
		return hidden, nil
	}
	return nil, err
}

// IsRelay reports whether the server is another binlog-relay, which has a log but no tables.
func IsRelay(ctx context.Context, conn *client.Conn) (bool, error) {
	err := conn.Exec(ctx, "SELECT @@GLOBAL.binlog_relay_source_id")
	if client.Code(err) == mysql.ER_UNKNOWN_SYSTEM_VARIABLE {
		return false, nil
	}
	return err == nil, err
}

// Downstream returns a status's entry for a downstream, which is zero if there is none.
func Downstream(status report.Status, name string) report.Downstream {
	if i := slices.IndexFunc(status.Downstreams, func(d report.Downstream) bool { return d.Name == name }); i >= 0 {
		return status.Downstreams[i]
	}
	return report.Downstream{}
}

// Channel returns the replication channel that logs in as the downstream.
func Channel(channels []client.ReplicaStatus, downstream string) (client.ReplicaStatus, bool) {
	if i := slices.IndexFunc(channels, func(c client.ReplicaStatus) bool { return c.SourceUser == downstream }); i >= 0 {
		return channels[i], true
	}
	return client.ReplicaStatus{}, false
}

// Rules returns a table's rules with the renames that the relay remembers. As in
// the relay, one counts while both columns exist and no rule in force is about either.
func Rules(policy table.Policy, source, replica *table.Layout, remembered []report.Rename) table.Rules {
	rules := policy.For(source.Name)
	fits := func(from, to string) bool { return replica != nil && source.Index(from) >= 0 && replica.Index(to) >= 0 }
	configured := maps.Clone(rules.Rename)
	for _, r := range remembered {
		related := func(from, to string) bool {
			return strings.EqualFold(from, r.Source) || strings.EqualFold(to, r.Replica)
		}
		usable := r.Table == source.Name && fits(r.Source, r.Replica) &&
			!slices.ContainsFunc(rules.Drop, func(c string) bool { return strings.EqualFold(c, r.Source) })
		for from, to := range configured {
			usable = usable && (!fits(from, to) || !related(from, to))
		}
		if !usable {
			continue
		}
		if rules.Rename == nil {
			rules.Rename = map[string]string{}
		}
		maps.DeleteFunc(rules.Rename, related)
		rules.Rename[r.Source] = r.Replica
	}
	return rules
}
