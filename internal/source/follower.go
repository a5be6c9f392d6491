package source

import "cmp"

// Follower reads a Store for something other than a verdict. It is not safe for concurrent use.
type Follower struct {
	view *view
}

// NewFollower returns a Follower. The Store calls wake, which must not block or use the Store,
// whenever something changes that the last Read has read.
func NewFollower(store *Store, wake func()) *Follower {
	return &Follower{view: newView(store, nil, wake)}
}

// Read calls read, and says why what it read cannot be trusted, if it cannot.
func (f *Follower) Read(read func(*Reader)) error {
	f.view.unfollowAll()
	r := &Reader{view: f.view}
	read(r)
	return cmp.Or(r.unavailable, r.malformed)
}

// Close ends the calls of wake.
func (f *Follower) Close() { f.view.unfollowAll() }
