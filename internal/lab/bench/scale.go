package main

import (
	"fmt"
	"time"

	"binlog-relay/internal/lab"
)

var scalePart = part{
	title: "Growth with the log and the tables: small transactions, no TLS. \"Again\" is reshaping once every table has its plan.\n" +
		"A GTID start lasts until the log's last transaction arrives.",
	columns: []string{
		"source", "tables", "log MB", "ingest s/GB", "unchanged s/GB", "reshaped s/GB", "again s/GB", "source s/GB",
		"peak MiB", "start-up ms", "GTID start ms", "source GTID start ms",
	},
	run: func(s *lab.Script, o options, kind lab.Kind, out *table) {
		base := o.scaled(20_000)
		s.Part(func(s *lab.Script) { measureScale(s, o, kind, 1, []int{base, 10 * base}, out) })
		for _, tables := range []int{max(1, o.tables/10), o.tables} {
			s.Part(func(s *lab.Script) { measureScale(s, o, kind, tables, []int{10 * base}, out) })
		}
	},
}

// measureScale grows one log to each of the sizes, which count transactions.
func measureScale(s *lab.Script, o options, kind lab.Kind, tables int, sizes []int, out *table) {
	w := small(tables)
	b := newSite(s, o, kind, w)
	written := 0
	for _, size := range sizes {
		w.write(b.Source, written, size-1)
		allButLast := b.Source.GTIDs()
		w.write(b.Source, size-1, size)
		written = size

		costs := b.costs(size)
		var startUp, relayStart, sourceStart []time.Duration
		for range o.rounds {
			began := time.Now()
			b.StartRelay()
			startUp = append(startUp, time.Since(began))
			relayStart = append(relayStart, b.gtidStart(b.streams()[0], allButLast))
			sourceStart = append(sourceStart, b.gtidStart(b.source(), allButLast))
			b.StopRelay()
		}
		out.row(string(kind), fmt.Sprint(tables), fmt.Sprintf("%.0f", b.logGB()*1000),
			figure(median(costs[0].relay)), figure(median(costs[1].relay)), figure(median(costs[2].relay)), figure(b.reshapeAgain(size)),
			figure(median(costs[1].source)), mebibytes(costs[2].peak), millis(median(startUp)), millis(median(relayStart)), millis(median(sourceStart)))
	}
}

// reshapeAgain leaves out what each table costs once: compiling its plan.
func (b *site) reshapeAgain(transactions int) float64 {
	b.StartRelay()
	defer b.StopRelay()
	b.drain(b.streams()[1], transactions)
	spent, _ := b.drain(b.streams()[1], transactions)
	return spent.Seconds() / b.logGB() / float64(b.readers)
}

func (b *site) gtidStart(e endpoint, gtids string) time.Duration {
	dump := b.open(e, 1, lab.DumpOptions{From: *b.Origin, GTIDs: gtids})[0]
	defer dump.Close()
	began := time.Now()
	_, err := readCommits(dump, 1, func() {})
	lab.Must(b.script, err)
	return time.Since(began)
}
