package api

import (
	"cmp"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	defaultPageSize = 1000
	maxPageSize     = 10000
	// fullPageBytes keeps a page within the 4 MiB that gRPC clients take by default.
	fullPageBytes = 2 << 20
	// fullListBytes keeps a list that has no pages well within what package client takes.
	fullListBytes = 32 << 20
)

type pageRequest interface {
	GetPageSize() uint32
	GetPageToken() string
}

func pageOf(request pageRequest) (from uint64, size int, err error) {
	if token := request.GetPageToken(); token != "" {
		if from, err = strconv.ParseUint(token, 10, 64); err != nil {
			return 0, 0, status.Errorf(codes.InvalidArgument, "%q is not a page token that this service gave", token)
		}
	}
	if request.GetPageSize() == 0 {
		return from, defaultPageSize, nil
	}
	return from, int(min(request.GetPageSize(), maxPageSize)), nil
}

// page returns the part of a list that a request asks for.
func page(request pageRequest, length int) (first, end int, next string, err error) {
	from, size, err := pageOf(request)
	first = int(min(from, uint64(length)))
	if end = min(first+size, length); end < length {
		next = strconv.Itoa(end)
	}
	return first, end, next, err
}

// pageByID returns a page of the records that are wanted, which come in the order of
// their ids. Its token is an id, so records that go between two pages hide no others.
func pageByID[R any, M proto.Message](request pageRequest, records []R, pick func(R) (id uint64, wanted bool), convert func(R) M) (messages []M, next string, err error) {
	from, size, err := pageOf(request)
	if err != nil {
		return nil, "", err
	}
	bytes := 0
	for _, record := range records {
		id, wanted := pick(record)
		if !wanted || id < from {
			continue
		}
		if len(messages) == size || bytes >= fullPageBytes {
			return messages, strconv.FormatUint(id, 10), nil
		}
		message := convert(record)
		messages, bytes = append(messages, message), bytes+proto.Size(message)
	}
	return messages, "", nil
}

// head returns the start of a list that has no pages, and the number of the rest.
func head[R any, M proto.Message](records []R, limit uint32, convert func(R) M) (messages []M, omitted uint32) {
	bytes := 0
	for _, record := range records {
		if uint32(len(messages)) == cmp.Or(limit, defaultPageSize) || bytes >= fullListBytes {
			break
		}
		message := convert(record)
		messages, bytes = append(messages, message), bytes+proto.Size(message)
	}
	return messages, uint32(len(records) - len(messages))
}
