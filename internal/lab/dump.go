package lab

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// DumpOptions says whose log to read, and how. The password is Password.
type DumpOptions struct {
	Addr, User string
	From       Position
	// Follow waits for more at the end of the log.
	Follow    bool
	Heartbeat time.Duration
	// TLS encrypts the connection and trusts any certificate.
	TLS bool
}

// Dump reads a log by file and position, as raw events. It decodes nothing and
// allocates nothing per event, so it is a cheap reader for measurements.
type Dump struct {
	options DumpOptions
	conn    *client.Conn
	reader  *bufio.Reader // nil until the log has been requested
	packet  []byte
}

var dumpsOpened atomic.Uint32

// OpenDump logs in. The first Next requests the log.
func OpenDump(o DumpOptions) (*Dump, error) {
	conn, err := client.ConnectWithTimeout(o.Addr, o.User, Password, "", Patience, func(c *client.Conn) error {
		if o.TLS {
			c.SetTLSConfig(&tls.Config{InsecureSkipVerify: true})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("log in to %s: %w", o.Addr, err)
	}
	for _, sql := range []string{
		"SET @master_binlog_checksum='NONE', @source_binlog_checksum='NONE'",
		"SET @mariadb_slave_capability=4",
		fmt.Sprintf("SET @master_heartbeat_period=%[1]d, @source_heartbeat_period=%[1]d", o.Heartbeat.Nanoseconds()),
	} {
		if _, err := conn.Execute(sql); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", sql, err), conn.Close())
		}
	}
	return &Dump{options: o, conn: conn}, nil
}

func (d *Dump) request() error {
	const nonBlocking, sendAnnotateRows = 1, 2
	var flags uint16
	if !d.options.Follow {
		flags |= nonBlocking
	}
	if strings.Contains(d.conn.GetServerVersion(), "MariaDB") {
		flags |= sendAnnotateRows
	}
	// The library fills in the packet's header.
	packet := append(make([]byte, 4), mysql.COM_BINLOG_DUMP)
	packet = binary.LittleEndian.AppendUint32(packet, uint32(d.options.From.Offset))
	packet = binary.LittleEndian.AppendUint16(packet, flags)
	packet = binary.LittleEndian.AppendUint32(packet, 1_000_000+dumpsOpened.Add(1))
	d.conn.ResetSequence()
	d.reader = bufio.NewReaderSize(d.conn.Conn.Conn, 128<<10)
	return d.conn.WritePacket(append(packet, d.options.From.File...))
}

// Next returns an event that is valid until the next call, io.EOF when the
// server ends the dump, or the server's *mysql.MyError.
func (d *Dump) Next() ([]byte, error) {
	if d.reader == nil {
		if err := d.request(); err != nil {
			return nil, err
		}
	}
	if err := d.readPacket(); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	switch {
	case len(d.packet) == 0:
		return nil, mysql.ErrMalformPacket
	case d.packet[0] == mysql.EOF_HEADER:
		return nil, io.EOF
	case d.packet[0] == mysql.ERR_HEADER:
		return nil, d.conn.HandleErrorPacket(d.packet)
	}
	return d.packet[1:], nil
}

func (d *Dump) readPacket() error {
	d.packet = d.packet[:0]
	for {
		header, err := d.reader.Peek(4)
		if err != nil {
			return err
		}
		size, start := int(binary.LittleEndian.Uint32(header))&mysql.MaxPayloadLen, len(d.packet)
		_, _ = d.reader.Discard(4)
		d.packet = slices.Grow(d.packet, size)[:start+size]
		if _, err := io.ReadFull(d.reader, d.packet[start:]); err != nil || size < mysql.MaxPayloadLen {
			return err
		}
	}
}

// Close ends the connection, and with it a Next that waits.
func (d *Dump) Close() { _ = d.conn.Conn.Conn.Close() }
