package daemon

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// The messages of sock_diag(7). Ports and addresses are in network order, and the rest in the machine's.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                uint64
	}
	diagRequest struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	diagReply struct {
		Header     unix.NlMsghdr
		_          [4]byte
		ID         socketID
		_          [3]uint32
		UID, Inode uint32
	}
)

// A peerChecker asks the kernel who made a connection. It keeps its socket open, so that it still works when descriptors run out.
type peerChecker struct {
	mu     sync.Mutex // pairs each request with its reply
	socket *os.File
}

// newPeerChecker returns one that works until ctx ends.
func newPeerChecker(ctx context.Context) (*peerChecker, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	p := &peerChecker{socket: os.NewFile(uintptr(fd), "sock_diag")}
	context.AfterFunc(ctx, func() { _ = p.socket.Close() })
	return p, nil
}

// check fails unless the other end of a loopback connection belongs to the user uid. It asks for that
// one socket, since /proc/net/tcp walks all of them and can skip some while they change.
func (p *peerChecker) check(conn net.Conn, uid int) error {
	client, server := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	request := diagRequest{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: socketID{Cookie: ^uint64(0)}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], uint16(client.Port))
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], uint16(server.Port))
	copy(request.ID.Local[:], client.IP.To4())
	copy(request.ID.Remote[:], server.IP.To4())
	reply, err := p.ask(request)
	switch {
	case err != nil:
		return fmt.Errorf("the kernel does not say who made it: %w", err)
	case reply.Inode == 0 || reply.ID.RemotePort != request.ID.RemotePort:
		// A closed socket shows as root's, and for one that is gone the kernel may give a listener on its port.
		return errors.New("its client had closed it before its user could be checked")
	case int(reply.UID) != uid:
		return fmt.Errorf("it came from another user of this machine, with the ID %d", reply.UID)
	}
	return nil
}

// ask cannot block, since the kernel replies within the write.
func (p *peerChecker) ask(request diagRequest) (reply diagReply, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	message, _ := binary.Append(nil, binary.NativeEndian, request) // it has a fixed size
	if _, err = p.socket.Write(message); err != nil {
		return reply, err
	}
	answer := make([]byte, 1024)
	if _, err = p.socket.Read(answer); err != nil {
		return reply, err
	}
	_, err = binary.Decode(answer, binary.NativeEndian, &reply)
	if reply.Header.Type == unix.NLMSG_ERROR {
		return reply, unix.Errno(-int32(binary.NativeEndian.Uint32(answer[unix.SizeofNlMsghdr:])))
	}
	return reply, err
}
