package rabbitmq_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// TestMain makes this binary the consumer's program too.
func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "consume" {
		slowFrom, _ := strconv.ParseInt(os.Args[4], 10, 64)
		consume(os.Args[2], os.Args[3], time.UnixMilli(slowFrom))
		return
	}
	m.Run()
}

const (
	retryAfter = 500 * time.Millisecond
	// messageFormat is a message's number, when it arrived, and how long its job is at full speed.
	messageFormat = "%d %d %d"
	// doneFormat is a finished message's number and wait.
	doneFormat = "done %d %d\n"
)

// connected runs use on one connection after another, until it succeeds or ctx ends.
func connected(ctx context.Context, url string, use func(*amqp.Channel) error) {
	once := func() error {
		conn, err := amqp.Dial(url)
		if err != nil {
			return err
		}
		defer conn.Close()
		channel, err := conn.Channel()
		if err != nil {
			return err
		}
		return use(channel)
	}
	for ctx.Err() == nil && once() != nil {
		time.Sleep(retryAfter)
	}
}

// consume works on one message at a time, and finishes the one that it has when it is told to stop.
func consume(url, queue string, slowFrom time.Time) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	connected(ctx, url, func(channel *amqp.Channel) error {
		if err := channel.Qos(1, 0, false); err != nil {
			return err
		}
		deliveries, err := channel.ConsumeWithContext(ctx, queue, "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for delivery := range deliveries {
			var number int
			var arrived int64
			var job time.Duration
			if _, err := fmt.Sscanf(string(delivery.Body), messageFormat, &number, &arrived, &job); err != nil {
				return err
			}
			if time.Now().After(slowFrom) {
				job *= 2
			}
			time.Sleep(job)
			fmt.Printf(doneFormat, number, time.Since(time.Unix(0, arrived)))
			if err := delivery.Ack(false); err != nil {
				return err
			}
		}
		return amqp.ErrClosed
	})
}

// A message is due a time after the start.
type message struct{ due, job time.Duration }

// messages spaces each second's arrivals evenly. A job is the sum of four
// exponential times, which is the spread that simulate assumes.
func messages(perSecond []int, seed uint64) (all []message) {
	dice := rand.New(rand.NewPCG(seed, 0))
	for second, n := range perSecond {
		for i := range n {
			length := (dice.ExpFloat64() + dice.ExpFloat64() + dice.ExpFloat64() + dice.ExpFloat64()) / 4
			all = append(all, message{time.Duration(second)*time.Second + time.Duration(i)*time.Second/time.Duration(n), time.Duration(length * float64(jobTime))})
		}
	}
	return all
}

// publish sends each message when it is due, and again after a lost connection unless the broker has confirmed it.
func publish(ctx context.Context, url, queue string, start time.Time, all []message) {
	confirmed := 0
	connected(ctx, url, func(channel *amqp.Channel) error {
		if err := channel.Confirm(false); err != nil {
			return err
		}
		var sent []*amqp.DeferredConfirmation
		defer func() {
			for i := 0; i < len(sent) && sent[i].Acked(); i++ {
				confirmed++
			}
		}()
		for number := confirmed; number < len(all) && ctx.Err() == nil; number++ {
			due := start.Add(all[number].due)
			time.Sleep(time.Until(due))
			body := fmt.Appendf(nil, messageFormat, number, due.UnixNano(), all[number].job)
			receipt, err := channel.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
			if err != nil {
				return err
			}
			sent = append(sent, receipt)
		}
		for _, receipt := range sent {
			if !receipt.Wait() {
				return amqp.ErrClosed
			}
		}
		return nil
	})
}
