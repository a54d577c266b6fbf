package batch

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"binlog-relay/internal/binlog"
)

func keyAt(offset int) Key { return Key{Start: binlog.Place{File: 1, Offset: uint64(offset)}} }

func TestOneStreamBuildsForAll(t *testing.T) {
	var cache Cache
	var builds atomic.Int32
	var streams sync.WaitGroup
	for range 8 {
		streams.Go(func() {
			for offset := range 100 {
				found, claimed := cache.Find(keyAt(offset))
				if assert.NotEqual(t, claimed, len(found) == 1); claimed {
					builds.Add(1)
					cache.Finish(keyAt(offset), claimed, new(Batch))
				}
			}
		})
	}
	streams.Wait()
	require.EqualValues(t, 100, builds.Load())
}

func TestOldestBatchesMakeRoom(t *testing.T) {
	var cache Cache
	large := new(Batch)
	large.Frames.Append(make([]byte, maxBytes/3))
	for offset := range 3 {
		_, claimed := cache.Find(keyAt(offset))
		cache.Finish(keyAt(offset), claimed, large)
	}
	found, _ := cache.Find(keyAt(1))
	require.Len(t, found, 1)
	_, claimed := cache.Find(keyAt(0))
	require.True(t, claimed)

	cache.Finish(keyAt(0), claimed, nil)
	_, claimed = cache.Find(keyAt(0))
	require.True(t, claimed, "a builder that made nothing leaves the key free")
}
