package spdy

import (
	"encoding/binary"
	"strconv"
)

const (
	headerSize = 8
	controlBit = 1 << 31
	version    = 3
	flagFin    = 1

	typeSynStream = 1
	typeSynReply  = 2
	typeReset     = 3
	typePing      = 6
	typeGoAway    = 7
)

var be = binary.BigEndian

func appendHeader(b []byte, first uint32, flags byte, length int) []byte {
	return be.AppendUint32(be.AppendUint32(b, first), uint32(flags)<<24|uint32(length))
}

func appendControl(b []byte, kind uint32, flags byte, body []byte) []byte {
	return append(appendHeader(b, controlBit|version<<16|kind, flags, len(body)), body...)
}

func pingFrame(id uint32) []byte { return appendControl(nil, typePing, 0, be.AppendUint32(nil, id)) }

// appendOpen adds the frame that opens one stream of a forwarded connection.
func appendOpen(b []byte, id uint32, flags byte, streamType string, port int, request uint32) []byte {
	fields := []string{"streamtype", streamType, "port", strconv.Itoa(port), "requestid", strconv.FormatUint(uint64(request), 10)}
	block := be.AppendUint32(nil, uint32(len(fields)/2))
	for _, field := range fields {
		block = append(be.AppendUint32(block, uint32(len(field))), field...)
	}
	body := append(be.AppendUint32(nil, id), 0, 0, 0, 0, 0, 0) // no parent, priority or slot
	// A session's header blocks form one zlib stream. Stored blocks are valid
	// in it and need no compressor. The empty one flushes the reader.
	if id == 1 {
		body = append(body, 0x78, 0x01)
	}
	return appendControl(b, typeSynStream, flags, appendStored(appendStored(body, block), nil))
}

func appendStored(b, data []byte) []byte {
	size := uint16(len(data))
	b = binary.LittleEndian.AppendUint16(append(b, 0), size)
	return append(binary.LittleEndian.AppendUint16(b, ^size), data...)
}
