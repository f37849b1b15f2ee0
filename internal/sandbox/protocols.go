package sandbox

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// Replies are written without checking for errors: the only cause is a caller that has gone.

// JSON adds an operation of the JSON 1.0 or 1.1 protocol.
func JSON[In, Out any](a *AWS, action string, handle func(*Call, In) (Out, error)) {
	a.add(route{action: action}, func(w http.ResponseWriter, r *http.Request) {
		out, err := invoke(a, action, r, json.Unmarshal, handle)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		if err != nil {
			writeJSONError(w, asError(err))
			return
		}
		_ = json.NewEncoder(w).Encode(out)
	})
}

// CBOR adds an operation of the Smithy RPC v2 CBOR protocol.
func CBOR[In, Out any](a *AWS, action string, handle func(*Call, In) (Out, error)) {
	encoding, _ := cbor.EncOptions{Time: cbor.TimeUnixDynamic, TimeTag: cbor.EncTagRequired}.EncMode()
	a.add(route{action: action}, func(w http.ResponseWriter, r *http.Request) {
		out, err := invoke(a, action, r, cbor.Unmarshal, handle)
		w.Header().Set("Content-Type", "application/cbor")
		w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
		if err != nil {
			e := asError(err)
			w.WriteHeader(e.status())
			_ = encoding.NewEncoder(w).Encode(errorBody{e.Code, e.Message})
			return
		}
		_ = encoding.NewEncoder(w).Encode(out)
	})
}

// Query adds an operation of the Query protocol. Out becomes the XML of its result element.
func Query[Out any](a *AWS, action, version string, handle func(*Call, url.Values) (Out, error)) {
	_, operation, _ := strings.Cut(action, ":")
	a.add(route{action, version}, func(w http.ResponseWriter, r *http.Request) {
		var out Out
		call, err := a.admit(action, r)
		if err == nil {
			out, err = handle(call, r.Form)
		}
		w.Header().Set("Content-Type", "text/xml")
		if err != nil {
			writeXMLError(w, asError(err))
			return
		}
		fmt.Fprintf(w, "<%sResponse>", operation)
		_ = xml.NewEncoder(w).EncodeElement(out, xml.StartElement{Name: xml.Name{Local: operation + "Result"}})
		fmt.Fprintf(w, "</%sResponse>", operation)
	})
}

const getObject = "s3:GetObject"

// Objects adds S3's GetObject, addressed by path. handle gets "bucket/key".
func Objects(a *AWS, handle func(call *Call, path string) ([]byte, error)) {
	a.add(route{action: getObject}, func(w http.ResponseWriter, r *http.Request) {
		var data []byte
		call, err := a.admit(getObject, r)
		if err == nil {
			data, err = handle(call, strings.TrimPrefix(r.URL.Path, "/"))
		}
		if err != nil {
			e := asError(err)
			w.WriteHeader(e.status())
			data, _ = xml.Marshal(struct {
				XMLName       xml.Name `xml:"Error"`
				Code, Message string
			}{Code: e.Code, Message: e.Message})
		}
		_, _ = w.Write(data)
	})
}

// Members reads the Query list name.member.1, name.member.2 and so on.
func Members(form url.Values, name string) []string {
	var list []string
	for {
		value, ok := form[name+".member."+strconv.Itoa(len(list)+1)]
		if !ok {
			return list
		}
		list = append(list, value[0])
	}
}

func invoke[In, Out any](a *AWS, action string, r *http.Request, decode func([]byte, any) error, handle func(*Call, In) (Out, error)) (out Out, err error) {
	// Only once the body is read does the server notice a caller hanging up.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return out, err
	}
	call, err := a.admit(action, r)
	if err != nil {
		return out, err
	}
	var in In
	if err := decode(body, &in); err != nil {
		return out, &Error{Code: "SerializationException", Message: err.Error()}
	}
	return handle(call, in)
}

type errorBody struct {
	Type    string `json:"__type"`
	Message string `json:"message"`
}

func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Status: ErrInternal.Status, Code: ErrInternal.Code, Message: err.Error()}
}

func (e *Error) status() int { return cmp.Or(e.Status, http.StatusBadRequest) }

func writeJSONError(w http.ResponseWriter, e *Error) {
	w.WriteHeader(e.status())
	if e.Body != nil {
		_, _ = w.Write(e.Body)
		return
	}
	_ = json.NewEncoder(w).Encode(errorBody{e.Code, e.Message})
}

func writeXMLError(w http.ResponseWriter, e *Error) {
	status, code := e.status(), e.Code
	switch code {
	case ErrThrottled.Code:
		code = "Throttling"
	case "AccessDeniedException":
		status, code = http.StatusForbidden, "AccessDenied"
	}
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(struct {
		XMLName xml.Name `xml:"ErrorResponse"`
		Code    string   `xml:"Error>Code"`
		Message string   `xml:"Error>Message"`
	}{Code: code, Message: e.Message})
}
