package kube

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// MaxRetriedBody is the largest request body that is kept, to be sent again. An API server itself takes 3 MiB.
const MaxRetriedBody = 4 << 20

// Buffer reads a body, or its start if it is longer than limit, and replaces it with one that gives it all again. size is -1 if unknown.
func Buffer(body *io.ReadCloser, size, limit int64) (data []byte, whole bool, err error) {
	var head bytes.Buffer
	head.Grow(int(min(max(size, 0), limit)) + bytes.MinRead)
	read, err := head.ReadFrom(io.LimitReader(*body, limit+1))
	*body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head.Bytes()), *body), *body}
	return head.Bytes(), err == nil && read <= limit, err
}

// BufferBody returns req's body, and lets it be sent any number of times. A body beyond MaxRetriedBody stays as it is.
func BufferBody(req *http.Request) (body []byte, whole bool, err error) {
	if req.Body == nil || req.Body == http.NoBody || req.ContentLength > MaxRetriedBody {
		return nil, req.ContentLength <= 0, nil
	}
	body, whole, err = Buffer(&req.Body, req.ContentLength, MaxRetriedBody)
	if err != nil {
		_ = req.Body.Close()
		return nil, false, fmt.Errorf("read the request: %w", err)
	}
	if !whole {
		return nil, false, nil
	}
	_ = req.Body.Close()
	SetBody(req, body)
	return body, true, nil
}

// SetBody gives req a body that can be sent any number of times.
func SetBody(req *http.Request, body []byte) {
	req.Body, req.GetBody, req.ContentLength, req.TransferEncoding = nil, nil, int64(len(body)), nil
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
}

// rewind reports whether req can be sent again.
func rewind(req *http.Request) bool {
	if req.GetBody == nil {
		return req.Body == nil || req.Body == http.NoBody
	}
	body, err := req.GetBody()
	req.Body = body
	return err == nil
}

// ReplaceBody closes resp's body, if it has one, and gives it another.
func ReplaceBody(resp *http.Response, body []byte) {
	if resp.Body != nil {
		_ = resp.Body.Close()
	}
	resp.Body, resp.ContentLength, resp.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
}
