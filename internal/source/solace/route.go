package solace

// A route is a way to read every watched queue: so many pages of the list, then a request for each that is left.
type route struct{ pages, singles int }

func (r route) cost() int { return r.pages + r.singles }

// A walk decides, page by page, whether to go on listing.
type walk struct {
	known     route // the cheapest of the last read; zero if there was none
	at, best  route
	rows      int
	pagesLeft int // 0 if the broker does not say
}

func newWalk(known route, watched int) *walk {
	start := route{0, watched}
	return &walk{known: known, at: start, best: start}
}

func (w *walk) goOn() bool {
	switch {
	case w.at.singles == 0:
		return false
	case w.at.pages < w.known.pages:
		return true
	case w.at.singles <= w.known.singles:
		return false
	}
	// Where the watched queues lie is unknown. Pages that have not paid off yet may cost half of what asking for each would.
	return w.at.pages-w.best.pages < w.at.singles/2 || w.pagesLeft > 0 && w.pagesLeft < w.at.singles
}

// turned takes note of a page, of the watched queues still unseen, and of the VPN's total if it is known.
func (w *walk) turned(rows, left, total int) {
	w.rows += rows
	w.at, w.pagesLeft = route{w.at.pages + 1, left}, 0
	if total > w.rows && rows > 0 {
		w.pagesLeft = (total - w.rows + rows - 1) / rows
	}
	if w.at.cost() < w.best.cost() {
		w.best = w.at
	}
}
