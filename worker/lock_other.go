//go:build !unix

package worker

import (
	"errors"
	"os"
)

func tryLock(*os.File, lockKind) (bool, error) {
	return false, errors.New("worker.Options.Dir needs a Unix system")
}
