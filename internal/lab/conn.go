package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// Conn is one session of the server's root account. Each method takes one or
// more statements. Only the Try methods may be called outside the test's goroutine.
type Conn struct {
	t T
	*session
}

type session struct {
	mu   sync.Mutex
	conn *client.Conn
}

// result is the last result set of a query.
type result struct {
	names []string
	rows  [][]string
}

func dial(socket string) (*client.Conn, error) {
	var dialer net.Dialer
	return client.ConnectWithDialer(context.Background(), "unix", socket, "root", "", "", dialer.DialContext, func(c *client.Conn) error {
		return errors.Join(c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS), c.SetCapability(mysql.CLIENT_MULTI_RESULTS),
			c.SetCollation("utf8mb4_general_ci"))
	})
}

// Exec runs statements, and fails the test if one fails.
func (c *Conn) Exec(sql string) {
	c.t.Helper()
	c.Query(sql)
}

// TryExec runs statements up to the first that fails. A server's error is a *mysql.MyError.
func (c *Conn) TryExec(sql string) error {
	_, err := c.run(sql)
	return err
}

// Query returns the last result set as the server's text, with NULL as "NULL".
func (c *Conn) Query(sql string) [][]string {
	c.t.Helper()
	rows, err := c.TryQuery(sql)
	if err != nil {
		c.t.Fatalf("%.500s: %v", sql, err)
	}
	return rows
}

// TryQuery is Query that returns its error.
func (c *Conn) TryQuery(sql string) ([][]string, error) {
	r, err := c.run(sql)
	return r.rows, err
}

// Value returns the first column of a query's only row.
func (c *Conn) Value(sql string) string {
	c.t.Helper()
	rows := c.Query(sql)
	if len(rows) != 1 {
		c.t.Fatalf("%.500s: %d rows instead of one", sql, len(rows))
	}
	return rows[0][0]
}

// Unlogged runs statements that stay out of the binary log.
func (c *Conn) Unlogged(sql string) {
	c.t.Helper()
	c.Exec("SET sql_log_bin=0")
	c.Exec(sql)
	c.Exec("SET sql_log_bin=1")
}

// Close ends the session. Cleanup does so too.
func (c *Conn) Close() {
	c.replace(nil)
}

func (s *session) replace(conn *client.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		_ = s.conn.Quit()
		_ = s.conn.Close()
	}
	s.conn = conn
}

func (s *session) run(sql string) (result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		return result{}, net.ErrClosed
	}
	var last result
	var failure error
	_, err := s.conn.ExecuteMultiple(sql, func(r *mysql.Result, err error) {
		if failure = err; err == nil && r.HasResultset() {
			last, failure = textOf(r.Resultset)
		}
	})
	if err != nil {
		return result{}, err
	}
	return last, failure
}

// textOf reads the raw rows, because the library's values lose the server's spelling of numbers.
func textOf(set *mysql.Resultset) (result, error) {
	var r result
	for _, field := range set.Fields {
		r.names = append(r.names, string(field.Name))
	}
	for _, data := range set.RowDatas {
		row := make([]string, len(r.names))
		for i := range row {
			text, null, size, err := mysql.LengthEncodedString(data)
			if err != nil {
				return result{}, fmt.Errorf("read column %s: %w", r.names[i], err)
			}
			row[i], data = string(text), data[size:]
			if null {
				row[i] = "NULL"
			}
		}
		r.rows = append(r.rows, row)
	}
	return r, nil
}
