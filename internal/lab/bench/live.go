package main

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"binlog-relay/internal/lab"
)

var latencyPart = part{
	title:   "Milliseconds from a commit's arrival at a reader on the source to its arrival at a reader on the relay.",
	columns: []string{"source", "TLS", "stream", "commits/s", "median ms", "p99 ms"},
	run:     measureLatency,
}

var crowdPart = part{
	title:   "Many readers following a live load. The source's figures are what the readers add to the load's own; the relay's are its whole.",
	columns: []string{"source", "TLS", "readers", "read from", "commits/s", "CPU s", "MiB"},
	run:     measureCrowd,
}

// live is a site whose source writes at a steady rate on demand.
type live struct {
	*site
	load    workload
	written int
}

func newLive(s *lab.Script, o options, kind lab.Kind) *live {
	load := small(1)
	return &live{site: newSite(s, o, kind, load), load: load}
}

// write keeps to a schedule, catching up after a stall, and returns the rate that it reached.
func (l *live) write() string {
	start, count := time.Now(), l.liveTransactions()
	for i := range count {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(l.rate))))
		l.Source.Exec(l.load.transaction(l.written))
		l.written++
	}
	return fmt.Sprintf("%.0f", float64(count)/time.Since(start).Seconds())
}

// follow connects readers at the end of the log, to read the next write. The
// function that it returns waits until each has all of it.
func (l *live) follow(e endpoint, count int, committed func()) (wait func()) {
	var readers errgroup.Group
	dumps := l.open(e, count, lab.DumpOptions{From: *l.Source.End(), Follow: true, Heartbeat: 30 * time.Second})
	for _, dump := range dumps {
		_, err := dump.Next()
		lab.Must(l.script, err)
		readers.Go(func() error {
			_, err := readCommits(dump, l.liveTransactions(), committed)
			return err
		})
	}
	hangUp := func() {
		for _, dump := range dumps {
			dump.Close()
		}
	}
	l.script.Cleanup(hangUp)
	return func() {
		defer time.AfterFunc(10*lab.Patience, hangUp).Stop()
		lab.Must(l.script, readers.Wait())
	}
}

// phase runs body with a cleanup of its own, which ends the readers that it connects.
func (l *live) phase(body func()) {
	outer := l.script
	defer func() { l.script = outer }()
	outer.Part(func(s *lab.Script) {
		l.script = s
		body()
	})
}

func measureLatency(s *lab.Script, o options, kind lab.Kind, out *table) {
	l := newLive(s, o, kind)
	for _, tls := range o.encryption {
		l.encrypt(tls)
		l.StartRelay()
		for _, stream := range l.streams() {
			l.phase(func() {
				rate, added := l.addedLatency(stream)
				out.row(string(kind), onOff(tls), stream.name, rate, millis(median(added)), millis(quantile(added, 0.99)))
			})
		}
		l.StopRelay()
	}
}

func (l *live) addedLatency(stream endpoint) (rate string, added []time.Duration) {
	l.Stored()
	direct, relayed := make([]time.Time, 0, l.liveTransactions()), make([]time.Time, 0, l.liveTransactions())
	awaitDirect := l.follow(l.source(), 1, func() { direct = append(direct, time.Now()) })
	awaitRelayed := l.follow(stream, 1, func() { relayed = append(relayed, time.Now()) })
	rate = l.write()
	awaitDirect()
	awaitRelayed()
	for i := range direct {
		added = append(added, relayed[i].Sub(direct[i]))
	}
	return rate, added
}

func measureCrowd(s *lab.Script, o options, kind lab.Kind, out *table) {
	l := newLive(s, o, kind)
	for _, tls := range o.encryption {
		l.encrypt(tls)
		row := func(from, rate string, cpu time.Duration, memory uint64) {
			out.row(string(kind), onOff(tls), fmt.Sprint(o.crowd), from, rate, figure(cpu.Seconds()), mebibytes(memory))
		}
		for i := range 2 {
			l.phase(func() {
				l.StartRelay()
				l.Stored()
				stream := l.streams()[i]
				rate, cpu := l.crowdCost(stream, o.crowd)
				row(stream.name, rate, cpu, l.PeakMemory())
				l.StopRelay()
			})
		}
		// A restart gives back the memory that earlier readers used.
		l.Source.Restart()
		l.phase(func() {
			_, loadAlone := l.crowdCost(l.source(), 0)
			before := lab.Memory(l.script, l.Source.PID(), "VmRSS")
			rate, cpu := l.crowdCost(l.source(), o.crowd)
			row("source", rate, cpu-loadAlone, max(lab.Memory(l.script, l.Source.PID(), "VmRSS"), before)-before)
		})
	}
}

// crowdCost returns the CPU time that a process uses while readers follow one write.
func (l *live) crowdCost(e endpoint, readers int) (rate string, cpu time.Duration) {
	wait := l.follow(e, readers, func() {})
	before := l.cpu(e.pid)
	rate = l.write()
	wait()
	return rate, l.cpu(e.pid) - before
}
