package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/spillway/spillway/worker"
)

// A worker that pulls messages begins before it receives, so a task that is leaving holds none.
func Example() {
	ctx := context.Background() // in production, one that ends on SIGTERM
	queue := make(chan string, 2)
	queue <- "intro.mp4"
	queue <- "outro.mp4"

	protector, err := worker.New(worker.Options{Optional: true}) // Optional: this is not ECS
	if err != nil {
		log.Fatal(err)
	}
	defer protector.Close(context.Background())

	for len(queue) > 0 {
		end, err := protector.Begin(ctx)
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println("encoded", <-queue)
		end()
	}
	// Output:
	// encoded intro.mp4
	// encoded outro.mp4
}

// A worker whose broker pushes messages gives back those that it may not begin.
func ExampleProtector_TryBegin() {
	protector, err := worker.New(worker.Options{Optional: true})
	if err != nil {
		log.Fatal(err)
	}
	defer protector.Close(context.Background())

	onMessage := func(ctx context.Context, body string) {
		end, err := protector.TryBegin(ctx)
		switch {
		case errors.Is(err, worker.ErrLeaving):
			fmt.Println("give the message back, and pause the consumer until Begin returns")
		case err != nil:
			fmt.Println("give the message back:", err)
		default:
			defer end()
			fmt.Println("encoded", body)
		}
	}
	onMessage(context.Background(), "intro.mp4")
	// Output: encoded intro.mp4
}
