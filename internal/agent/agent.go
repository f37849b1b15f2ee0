// Package agent watches one instance for the notices that end it, and drains it in time.
package agent
